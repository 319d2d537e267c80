"""What goes wrong in hilbench or its host is neither a pass nor a regression."""

import os
import subprocess
import sys

import pytest

from hilbench.cli import compare, main
from tests.report.synthetic import case, write_run


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (MemoryError(), "ran out of memory"),
        (KeyError("x"), "Please report it"),
        (EOFError(), "Please report it"),
        (OSError(28, "No space left on device"), "No space left"),
    ],
)
def test_an_unexpected_error_has_a_code_of_its_own(monkeypatch, capsys, error, words):
    def fail(path):
        raise error

    monkeypatch.setattr(compare, "load_run", fail)
    monkeypatch.setattr(sys, "argv", ["hilbench", "compare", "a", "b"])
    with pytest.raises(SystemExit) as ended:
        main()
    said = capsys.readouterr().err
    assert (ended.value.code, words in said, "--resume" in said) == (70, True, True)


def test_a_reader_that_left_is_no_regression(tmp_path):
    run = write_run(tmp_path, case()).path
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "hilbench", "compare", run, run]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, "a pipe was closed" in done.stderr) == (70, True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_the_everyday_commands_fit_in_2_gb_of_address_space(tmp_path):
    (tmp_path / "log.txt").write_text("squeezenet  min =    5.00  max =    7.00  avg =    6.00\n")
    lines = [
        "run quickstart -n 20 -o a",
        "report a -o a.html",
        "compare a a --min-effect 50%",
        "import log.txt",
    ]
    script = "unset OPENBLAS_NUM_THREADS; ulimit -v 2000000" + "".join(
        f' && "$0" -m hilbench {line}' for line in lines
    )
    done = subprocess.run(["sh", "-c", script, sys.executable], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
