import csv
import io

import pytest

import hilbench
from hilbench.analysis.expectations import weigh
from hilbench.comparison import compare_runs
from hilbench.comparison.history import history_of
from hilbench.errors import InputError
from hilbench.report.terminal import as_text
from hilbench.report.views import history
from hilbench.report.views.comparison import FORMATS
from hilbench.results.figures import FIGURES
from hilbench.results.records import CaseResult, Energy
from hilbench.results.telemetry import ColumnKind, column_named
from hilbench.scenario.expect import Expect
from tests.report.synthetic import PHONE, case, write_run
from tests.rig.scenarios import model, write_scenario


@pytest.mark.parametrize(
    ("name", "bound", "within", "beyond"),
    [
        ("memory_growth_mb", 50, 10, 900),
        ("memory_growth_mb", "1GB", 900, 1100),
        ("accelerator_ms", "<= 200ms", 199, 201),
        ("rpc_ms", "0.2s", 199, 201),
        ("missed_polls", 0, 0, 1),
        ("tokens_per_s", 20, 40, 10),
        ("frames_per_s", "30fps", 60, 24),
        ("score", 5, 7, 3),
        ("score", "< 5", 3, 7),
    ],
)
def test_a_bound_on_a_runtimes_metric_has_its_unit_and_direction(name, bound, within, beyond):
    settings = {"expect": Expect.model_validate({"metrics": {name: bound}}).model_dump(exclude_none=True)}
    cases = (
        CaseResult(id="a", name="a", device=PHONE, status="valid", metrics={name: v}, settings=settings)
        for v in (within, beyond)
    )
    assert [weigh(each).expectations[0].verdict for each in cases] == ["met", "missed"]


def test_a_bound_in_the_wrong_unit_is_refused_on_its_line(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "workload: {runtime: command, run: 'true'}\nexpect:\n  metrics:\n    score: 1\n    rpc_ms: 5MB\n"
    )
    with pytest.raises(InputError, match=r"s.yaml:5.*rpc_ms.*unknown unit 'mb'"):
        hilbench.load_scenario(tmp_path / "s.yaml")


def llama_table(folder, name, speed):
    (folder / f"{name}.md").write_text(
        "| model | size | params | backend | threads | test | t/s |\n"
        "| --- | ---: | ---: | --- | ---: | ---: | ---: |\n"
        f"| tiny 1B Q4_0 | 600.00 MiB | 1.10 B | CPU | 4 | tg128 | {speed} |\n",
        "utf-8",
    )
    return hilbench.import_log(folder / f"{name}.md", folder / name)


def test_an_imported_speed_is_in_every_report(tmp_path):
    run = llama_table(tmp_path, "fast", "40.00 ± 0.30")
    [row] = csv.DictReader(io.StringIO(hilbench.render(run, "csv")))
    assert row["metrics.tokens_per_s"] == "40.0"
    assert 'name="metrics.tokens_per_s" value="40.0"' in hilbench.render(run, "junit")
    assert all("tokens 40.0/s" in hilbench.render(run, kind) for kind in ("table", "md"))


@pytest.mark.parametrize(
    ("speed", "verdict", "exit_code"),
    [
        ("10.00 ± 0.20", "worse", 1),
        ("80.00 ± 0.50", "better", 0),
        ("40.10 ± 0.25", "no-change", 0),
        ("36.00 ± 9.00", "not-enough-data", 4),
    ],
)
def test_an_imported_speed_is_compared_and_has_a_history(tmp_path, speed, verdict, exit_code):
    runs = llama_table(tmp_path, "before", "40.00 ± 0.30"), llama_table(tmp_path, "after", speed)
    comparison, past = compare_runs(*runs), history_of(runs)
    assert (comparison.cases[0].verdict, comparison.exit_code) == (verdict, exit_code)
    assert comparison.as_json()["cases"][0]["changes"]["metrics.tokens_per_s"]["baseline_per_s"] == 40
    assert all("40.0/s" in FORMATS[kind](comparison) for kind in ("table", "md"))
    assert past.cases[0].points[1].verdict == verdict
    assert "40.0/s" in as_text(history.view(past))


def test_samples_outrank_a_programs_own_deviation(tmp_path):
    runs = (
        write_run(tmp_path / str(speed), case(metrics={"tokens_per_s": speed, "tokens_per_s_stdev": 0.1}))
        for speed in (40, 10)
    )
    assert list(compare_runs(*runs).cases[0].changes) == ["p50", "p95", "p99"]


def test_unreliable_energy_is_shown_as_such_and_not_exported(tmp_path):
    energy = Energy(source="battery", mean_w=2, per_inference_mj=20, reliable=False)
    run = write_run(tmp_path / "run", case(energy=energy))
    [row] = csv.DictReader(io.StringIO(hilbench.render(run, "csv")))
    assert (row["energy_mj"], row["power_w"]) == ("", "")
    assert "energy ~20.0 mJ" in hilbench.render(run, "table")


def test_every_stored_figure_names_a_field_of_the_case():
    schema = CaseResult.model_json_schema()
    for figure in (each for each in FIGURES.values() if each.path):
        record = schema
        for key in figure.path.split("."):
            assert key in record["properties"], figure.name
            field = record["properties"][key]
            if not (reference := next((o["$ref"] for o in field.get("anyOf", [field]) if "$ref" in o), None)):
                break
            record = schema["$defs"][reference.rpartition("/")[2]]


@pytest.mark.parametrize("device", ["reference", "tensor-g2", "rk3588", "unrooted"])
def test_every_sampled_column_has_a_kind(tmp_path, device):
    scenario = write_scenario(tmp_path, workload=model(), measure={"warmup": 1, "iterations": 5})
    columns = [
        column_named(name)
        for name in hilbench.run(scenario, f"emu:{device}", tmp_path / "r").cases[0].telemetry
    ]
    assert columns
    assert [column.name for column in columns if column.kind is ColumnKind.UNKNOWN] == []
    assert all(column.kind.column(column.part, column.source) == column.name for column in columns)


def test_a_column_is_split_into_its_parts():
    assert column_named("cpu.big.freq_hz")[1:] == (ColumnKind.FREQUENCY, "cpu.big", "")
    assert column_named("temp.skin.quiet_therm_c")[1:] == (ColumnKind.TEMPERATURE, "skin", "quiet_therm")
    assert column_named("fan.rpm").kind is ColumnKind.UNKNOWN
