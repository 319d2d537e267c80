import csv
import io
import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from hilbench.comparison import compare_runs
from hilbench.report import FORMATS, export, render
from hilbench.report.views.comparison import FORMATS as COMPARISON_FORMATS
from hilbench.results.findings import finding
from hilbench.results.records import ExpectationResult, Latency, StreamResult
from tests.report.synthetic import PHONE, case, noisy, write_run


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_says_emulated_and_gives_the_answer(named_in_markup, format_name):
    report = export(named_in_markup, format_name)
    data = report if isinstance(report, bytes) else report.encode()
    assert b"emulated" in data.lower()
    assert b"It sagged." in data
    assert b"\x1b[2J" not in data


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_copes_with_cases_that_have_little_to_show(tmp_path, format_name):
    cases = [
        case([], findings=[finding("workload-failed", "It crashed.")]),
        case([], status="skipped"),
        case([], latency_ms=Latency(mean=3, source="program")),
        case([0, 0, 0], name="instant"),
        case([5], name="once"),
    ]
    report = export(write_run(tmp_path / "run", *cases), format_name)
    assert "once" in str(report)
    assert export(write_run(tmp_path / "empty"), format_name) is not None


def test_markdown_shows_names_as_text(named_in_markup):
    tokens = MarkdownIt("commonmark").enable("table").parse(render(named_in_markup, "md"))
    inline = [child for token in tokens for child in token.children or ()]
    marked = [child for child in inline if child.type not in ("text", "strong_open", "strong_close")]
    assert [(child.type, child.content) for child in marked] == [
        ("code_inline", "measure.retries")
    ]  # the advice
    cells = [tokens[at + 1].children[0].content for at, token in enumerate(tokens) if token.type == "td_open"]
    assert cells[0].startswith('=1+1 <b onclick="x">[red]*a*|`b` $x^$ [l](u) @\u2060me & 模型 # c')
    assert cells[1] == "suspect"


def test_markdown_shows_a_devices_error_as_text_and_advice_with_its_code(tmp_path):
    devices = [{"address": "B2", "error": "<b>![x](u)</b> *gone* @me ``<i>` `<u>``"}]
    run = write_run(tmp_path / "run", case(findings=[finding("unsteady", "It moved.")]), devices=devices)
    inline = [child for token in MarkdownIt().parse(render(run, "md")) for child in token.children or ()]
    assert {child.type for child in inline} <= {
        "text",
        "strong_open",
        "strong_close",
        "code_inline",
        "softbreak",
    }
    assert [child.content for child in inline if child.type == "code_inline"] == ["measure.warmup"]


def test_a_spreadsheet_has_every_stream(tmp_path):
    streams = [StreamResult(name=name, latency_ms=Latency(p50=p50)) for name, p50 in (("a", 1), ("b", 2))]
    run = write_run(tmp_path / "run", case([], streams=streams), case([5]))
    rows = csv.DictReader(io.StringIO(render(run, "csv")))
    assert [(row["stream"], row["p50_ms"]) for row in rows] == [("a", "1.0"), ("b", "2.0"), ("", "5.0")]


@pytest.mark.parametrize(
    ("metric", "bound", "value", "said"),
    [
        ("p99", "<= 0.02s", 20.04, "measured 20.04 ms"),
        ("cosine", ">= 0.9999", 0.99961234, "measured 0.99961"),
        ("throughput", ">= 30", 0, "measured 0/s"),
    ],
)
def test_a_narrow_miss_shows_with_its_unit(tmp_path, metric, bound, value, said):
    missed = ExpectationResult(metric=metric, bound=bound, value=value, verdict="missed")
    markdown = render(write_run(tmp_path / "run", case(expectations=[missed])), "md")
    assert f"{said}\n" in markdown
    assert "| valid, missed |" in markdown


@pytest.mark.parametrize("levels", [["max"], ["min", "max"]])
def test_each_case_on_several_devices_takes_one_line(tmp_path, levels):
    devices = [PHONE.model_copy(update={"address": f"192.168.100.{n}:5555"}) for n in (101, 102, 103)]
    cases = [case(noisy(n=20), params={"lock.gpu": level}, device=on) for on in devices for level in levels]
    run = write_run(tmp_path / "run", *cases)
    compared = COMPARISON_FORMATS["table"](compare_runs(run, run, min_effect_pct=50))
    for table, word in ((render(run, "table"), " valid  "), (compared, " no change  ")):
        names = [row.split()[0] for row in table.splitlines() if word in row]
        assert names == ([on.address for on in devices] if len(levels) == 1 else ["gpu=min", "gpu=max"] * 3)
        assert all(table.count(on.address) == 1 for on in devices)


def test_a_spreadsheet_runs_no_formula(named_in_markup):
    rows = list(csv.DictReader(io.StringIO(render(named_in_markup, "csv"))))
    assert rows[0]["name"].startswith("'=1+1")
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_the_terminal_shows_markup_as_text(named_in_markup):
    assert "[red]*a*" in render(named_in_markup, "table")


def test_junit_passes_only_what_would_exit_with_zero(tmp_path, named_in_markup):
    missed = ExpectationResult(metric="p99", bound="<= 5ms", value=10.4, verdict="missed")
    cases = (
        case(),
        case(expectations=[missed]),
        case(findings=[finding("throttled", "Hot.")]),
        case([], status="skipped"),
    )
    suite = ElementTree.fromstring(render(write_run(tmp_path / "run", *cases), "junit"))[0]
    outcomes = [
        [e.tag for e in test if e.tag in ("failure", "error", "skipped")] for test in suite.iter("testcase")
    ]
    assert outcomes == [[], ["failure"], ["error"], ["skipped"]]
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert len({test.get("name") for test in suite.iter("testcase")}) == 4
    answer = ElementTree.fromstring(render(named_in_markup, "junit")).find(
        ".//testcase[@name='soak']/failure"
    )
    assert '<b onclick="x">' in answer.get("message")
    assert json.loads(render(named_in_markup, "json"))["answers"][0]["passed"] is False


def test_a_sweep_fits_the_terminal_and_says_shared_things_once(sweep, named_in_markup):
    table = render(sweep, "table")
    assert max(map(cell_len, (table + render(named_in_markup, "table")).splitlines())) <= 80
    assert len(table.splitlines()) < 110
    assert [
        table.count(text) for text in ("few-samples", "cpu.little", "circular", "The predicted plan")
    ] == [1] * 4
    assert sum("valid" in row and "█" in row for row in table.splitlines()) == 30


def test_the_histogram_shows_two_modes(tmp_path):
    table = render(write_run(tmp_path / "run", case([10] * 400 + [20] * 200)), "table")
    assert "█" + "\u00a0" * 8 + "▄" in table


def test_models_without_a_prediction_get_one_hint(tmp_path):
    cases = [case(noisy(n=20), params={"n": n}, software={"model_sha256": "0" * 64}) for n in range(3)]
    assert render(write_run(tmp_path / "run", *cases), "table").count("hilbench calibrate") == 1
