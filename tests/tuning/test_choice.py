import re
import subprocess
import sys
from pathlib import Path

import pytest

import hilbench
from hilbench.analysis.expectations import exit_code
from hilbench.comparison.choice import work_sizes
from hilbench.errors import InputError
from hilbench.measure.session import RunOptions
from hilbench.report import render
from hilbench.report.choice import choice_in
from hilbench.results.folder import Run
from hilbench.results.records import Accuracy, CaseResult, DeviceRecord, Latency, Manifest
from hilbench.scenario.load import load_scenario
from hilbench.tuning.tune import tune
from hilbench.tuning.winner import winner_yaml
from tests.conftest import require
from tests.rig import isolation
from tests.rig.scenarios import model, write_scenario

SMALL, LARGE = "32x32x3", "64x64x3"
BY_CLOCK = {"lock.gpu": ["min", "max"]}


def tuned(folder, sweep, expect=None, **options):
    measure = {"warmup": 1, "iterations": 11, "sample_rate": 1}
    sections = {"workload": model(), "sweep": sweep | BY_CLOCK, "measure": measure, "expect": expect}
    scenario = load_scenario(write_scenario(folder, **sections))
    run = tune(scenario, RunOptions(("emu:rk3566",), folder / "run"), **options)
    winners = load_scenario(run.path / "winner.yaml").cases()
    return run, [tuple(case.params.values()) for case in winners]


def marks(run):
    return {group: {each.label: each.marks for each in own} for group, own in choice_in(run).groups.items()}


def test_each_shape_has_a_winner(tmp_path):
    run, winners = tuned(tmp_path, {"workload.shape": [SMALL, LARGE]})
    assert winners == [(SMALL, "max"), (LARGE, "max")]
    assert [each.evidence["per"] for each in run.manifest.answers] == [{"shape": SMALL}, {"shape": LARGE}]
    assert marks(run) == {f"shape={each}": {"gpu=max": ["best"], "gpu=min": []} for each in (SMALL, LARGE)}


def test_the_options_say_what_competes(tmp_path):
    _, winners = tuned(tmp_path, {"workload.shape": [SMALL, LARGE]}, per=["GPU"], across=["shape"])
    assert winners == [(SMALL, "min"), (SMALL, "max")]
    with pytest.raises(InputError, match=r"--per: .*'lock\.gpu'"):
        tuned(tmp_path, {}, per=["lock.gup"])
    with pytest.raises(InputError, match=r"--across: .*'shape'"):
        tuned(tmp_path, {}, across=["shapes"])


def test_a_shape_at_which_nothing_is_fast_enough_fails_the_search(tmp_path):
    run, winners = tuned(tmp_path, {"workload.shape": [SMALL, "448x448x3"]}, {"mean": "60ms"})
    assert winners == [(SMALL, "max")] and exit_code(run.cases, run.manifest.answers) == 1


def test_the_best_batch_by_the_item_comes_first_and_one_that_is_too_slow_fails_nothing(tmp_path):
    run, winners = tuned(tmp_path, {"workload.batch": [1, 4, 16]}, {"mean": "400ms"})
    assert [(each.evidence["per"]["batch"], each.passed) for each in run.manifest.answers] == [
        (4, True),
        (1, True),
        (16, None),
    ]
    assert winners == [(4, "max")] == [tuple(run.cases[0].params.values())]
    assert exit_code(run.cases, run.manifest.answers) == 0


def test_the_winners_scenario_has_no_other_mix_and_finds_its_files(tmp_path):
    for name in ("a.onnx", "b.onnx", "score.py"):
        (tmp_path / name).touch()
    sweep = {"workload.model": ["a.onnx", "b.onnx"], "workload.shape": [[1, 8], [1, 16], [1, 32]]}
    workload = {"runtime": "onnxruntime", "check": {"metric": "score.py:recall"}}
    variants = {"one": {"workload.threads": 1}, "two": {"workload.threads": 2}}
    scenario = load_scenario(write_scenario(tmp_path, workload=workload, variants=variants, sweep=sweep))
    winners = [scenario.cases()[at] for at in (0, 4, 8)]
    (tmp_path / "out").mkdir()
    (tmp_path / "out/winner.yaml").write_text(winner_yaml(scenario, winners, "local"))

    again = load_scenario(tmp_path / "out/winner.yaml").cases()
    assert [case.settings for case in again] == [case.settings for case in winners]


@pytest.mark.parametrize(
    ("workloads", "sizes"),
    [
        ([{"shape": {"n": 8, "m": 2}}, {"shape": {"n": 9, "m": 2}}], [{"n": 8}, {"n": 9}]),
        ([{"prompt_tokens": 8}, {}], [{"prompt_tokens": 8}, {}]),
        ([{"batch": 1}, {}], [{}, {}]),
        ([{"shape": [1, 3, 8, 8]}, {"shape": [1, 8, 8, 3]}, {}], [{}, {}, {}]),
    ],
)
def test_which_cases_do_the_same_work(workloads, sizes):
    assert work_sizes([(each, {}) for each in workloads]) == sizes


def checked(variant, length, time_ms, cosine, status="valid"):
    return CaseResult(
        id=f"{time_ms}",
        name="text",
        params={"variant": variant, "workload.shape.length": length},
        settings={"workload": {"shape": {"length": length}}},
        device=DeviceRecord(address="local"),
        status=status,
        latency_ms=Latency(p50=time_ms, mean=time_ms, source="program"),
        accuracy=Accuracy(cosine=cosine),
    )


def test_a_run_marks_the_best_and_the_front_within_each_length(tmp_path):
    cases = [
        checked("fp32", 32, 6, 1),
        checked("fp16", 32, 7, 0.999),
        checked("<b>int8", 32, 3, 0.99),
        checked("int4", 32, 2, 0.5, "suspect"),
        checked("fp32", 128, 20, 1 - 1e-9),
        checked("fp16", 128, 20.2, 1),
    ]
    run = Run(tmp_path, Manifest(hilbench="0", name="text", created="", cases=[c.id for c in cases]), cases)
    assert marks(run) == {
        "length=32": {"int4": ["suspect"], "<b>int8": ["best", "front"], "fp32": ["front"], "fp16": []},
        "length=128": {"fp32": ["best", "front"], "fp16": ["tied"]},
    }
    assert re.search(r"<b>int8 +best, front +3\.00 +0\.99", render(run, "table"))
    assert "| &lt;b&gt;int8 | best, front | 3.00 | 0.99 |" in render(run, "md")
    page = render(run, "html")
    assert page.count('aria-label="P50 against cosine"') == 2 and "<b>int8" not in page
    assert not re.search(r">[01]\.\d{7,}<", page)  # 1 - 1e-9 is drawn as 1


DOWNLOAD = """import pathlib, sys, requests
for name in sys.argv[2:]:
    response = requests.get(f"https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/{name}", timeout=300)
    response.raise_for_status()
    pathlib.Path(sys.argv[1], name).write_bytes(response.content)
"""


@pytest.mark.rig
def test_the_manuals_minilm_scenario_ends_in_the_best_variant_for_each_length(tmp_path):
    (tmp_path / "onnx").mkdir()
    files = ["tokenizer.json", "onnx/model.onnx", "onnx/model_quantized.onnx"]
    command = [sys.executable, "-c", DOWNLOAD, tmp_path, *files]
    fetched = isolation.run_with_network(command, stderr=subprocess.PIPE, text=True)
    require(fetched.returncode and f"MiniLM cannot be downloaded: {fetched.stderr[-300:]}")
    page = (Path(__file__).parents[2] / "docs/checking-outputs.md").read_text()
    (text,) = (block for block in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL) if "sentences" in block)
    brief = "measure: {warmup: 0, iterations: 2}\nconditions: {max_busy: off}\n"
    (tmp_path / "minilm.yaml").write_text(text.replace("  check:", "  threads: 1\n  check:") + brief)
    (tmp_path / "sentences.txt").write_text("How do I reset my password?\nThe train leaves at seven.\n")

    run = hilbench.run(tmp_path / "minilm.yaml", "local", tmp_path / "run")

    assert [case.status for case in run.cases] == ["valid"] * 4
    assert [case.inputs.tensors[0].shape for case in run.cases] == [[1, 32], [1, 128]] * 2
    assert all(0.98 < case.accuracy.cosine < 0.999 for case in run.cases[2:])
    # Which is faster is for the machine to say.
    for length, own in zip((32, 128), (run.cases[::2], run.cases[1::2]), strict=True):
        fastest = min(own, key=lambda case: case.latency_ms.p50).params["variant"]
        assert re.search(rf"sequence_length={length} +{fastest} +best, front", render(run, "table"))
