import tracemalloc

import pytest

from hilbench.errors import InputError
from hilbench.inputs.tables import cells
from hilbench.inputs.text import MIB, decode, read_bytes

CHINESE = "avg = 2.0\n模型加载完成"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize(
    "text",
    [
        "",
        "name: größe\n",
        "pp512 | 41.2 ± 0.3 | 25 °C | 9 µs | “€”\n",
        "\x1b[1mnet\x1b[0m 1\n" * 30,
        "a table\n" + f"{'1.0':>40}{'2.0':>40}\n" * 20,
        "plain\n" * 50_000 + "é\n",
    ],
    ids=["empty", "accents", "signs", "colours", "spaces", "late accent"],
)
def test_every_encoding_gives_the_same_text(text, encoding):
    assert decode(text.replace("\n", "\r\n").encode(encoding)) == text


@pytest.mark.parametrize(("encoding", "cut"), [("utf-8", 1), ("utf-8", 2), ("utf-8-sig", 1), ("utf-16", 1)])
def test_a_log_cut_inside_a_character_loses_only_that_character(encoding, cut):
    assert decode(CHINESE.encode(encoding)[:-cut]) == CHINESE[:-1] + "\ufffd"


def test_line_ends_and_leftovers():
    assert decode("a\r\r\nb\rc\r\n\ufeffd\u00a0e\x1a".encode()) == "a\nb\nc\nd e"


def test_the_limit_is_exact_and_is_not_reserved(tmp_path):
    (tmp_path / "file").write_bytes(bytes(2 * MIB))
    with pytest.raises(InputError, match="larger than the limit"):
        read_bytes(tmp_path / "file", 2 * MIB - 1)
    assert len(read_bytes(tmp_path / "file", 2 * MIB)) == 2 * MIB
    tracemalloc.start()
    read_bytes(tmp_path / "file", 2048 * MIB)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * MIB


@pytest.mark.parametrize(
    "line",
    [
        "CONV_2D, 1.5, 2.25, 3, a;b;c;d;e;f",
        'CONV_2D;1,5;2,25;3;"a;b;c;d;e;f"',
        "CONV_2D\t1.5\t2.25\t3\ta;b;c;d;e;f",
        '"CONV_2D","1.5","2.25","3","a;b;c;d;e;f"',
    ],
)
def test_a_name_full_of_separators_stays_one_cell(line):
    assert cells(line) == ["CONV_2D", "1.5", "2.25", "3", "a;b;c;d;e;f"]
