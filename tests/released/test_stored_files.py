"""What release 0.1.0 stored opens whole."""

import json
from pathlib import Path

import pytest

import hilbench
from hilbench.model.compute import load_compute
from hilbench.model.graphs import load_graph
from hilbench.model.predict import predict
from hilbench.report import export
from tests.released.surface import FILES, frozen, invoke

RUNS = sorted(path.name for path in (FILES / "runs").iterdir())


def differences(then, now, path=""):
    """Where `now` lacks or has changed something of `then`."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from differences(value, now.get(key, "absent"), f"{path}.{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for place, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{path}[{place}]")
    elif then != now:
        yield f"{path}: {then!r} became {now!r}"


def stored_cases(folder):
    files = (folder / "cases" / name / "case.json" for name in read_json(folder / "run.json")["cases"])
    return [read_json(file) for file in files if file.exists()]


def read_json(path):
    return json.loads(path.read_text())


@pytest.mark.parametrize("name", RUNS)
def test_a_run_folder_opens_whole(files, name):
    folder = Path("runs", name)
    run = hilbench.load_run(folder)
    summary = json.loads(hilbench.render(run, "json"))

    assert list(differences(stored_cases(folder), summary["cases"])) == []
    assert list(differences(read_json(folder / "run.json"), run.manifest.model_dump(mode="json"))) == []
    assert summary["unfinished"] == (name == "unfinished")


@pytest.mark.parametrize("name", RUNS)
def test_a_run_folder_is_reported_in_every_format(files, name):
    run = hilbench.load_run(Path("runs", name))
    for kind in ("html", "md", "csv", "junit", "table"):
        assert run.cases[0].name in hilbench.render(run, kind), kind
    assert export(run, "perfetto") or name == "imported"  # a log has no timeline


@pytest.mark.parametrize(("name", "last"), [("single", ""), ("paced", "answers,"), ("streams", "stream,")])
def test_the_csv_columns_keep_their_places(files, name, last):
    assert hilbench.render(hilbench.load_run(Path("runs", name)), "csv").startswith(
        "id,name,device,emulated,status,n,p50_ms,p95_ms,p99_ms,min_ms,mean_ms,max_ms,"
        "p50_low_ms,p50_high_ms,p95_low_ms,p95_high_ms,p99_low_ms,p99_high_ms,per_item_p50_ms,"
        "throughput_per_s,init_ms,first_ms,peak_memory_mb,energy_mj,predicted_ms,deadline_misses,"
        f"rounds,fallback,clocks,heat,expectations,findings,{last}"
    )


def test_stored_pacing_is_reported(files):
    assert "met the 2000 ms deadline" in hilbench.render(hilbench.load_run("runs/paced"), "html")


def test_stored_samples_can_be_compared(files):
    (case,) = json.loads(invoke("compare runs/single runs/single --allow-emulated --json")[1])["cases"]
    assert case["changes"]["p50"]["baseline_ms"] == 84.81859


def test_an_unfinished_run_is_resumed(files):
    (finished,) = stored_cases(Path("runs/unfinished"))
    first, second = hilbench.run("unfinished.yaml", output="runs/unfinished", resume=True).cases

    assert list(differences(finished["latency_ms"], first.latency_ms.model_dump(mode="json"))) == []
    assert (second.params, second.status) == ({"workload.backend": "gpu"}, "valid")


def test_a_scenario_runs_on_a_captured_profile(files):
    (case,) = hilbench.run("paced.yaml", "emu:captured.yaml", "new").cases
    assert (case.id, case.status) == (hilbench.load_run("runs/paced").cases[0].id, "valid")


@pytest.mark.parametrize(("question", "latency_ms"), frozen("predictions").items())
def test_a_fitted_profile_predicts_what_it_did(files, question, latency_ms):
    model, policy = question.split()
    plan = predict(load_graph(Path(model)), load_compute("fitted.yaml"), policy=policy)
    assert plan.latency_ms == pytest.approx(latency_ms, rel=0.001)


def test_an_undo_record_is_applied(files, tmp_path, monkeypatch):
    """It has every kind of step. A reboot has voided the record of held locks, all but one line."""
    device = tmp_path / "device"
    device.mkdir()
    monkeypatch.setenv("HILBENCH_DEVICE_DIR", str(device))
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    for name in ("undo.run", "undo.held"):
        (device / name).write_text(
            Path(name).read_text().replace("BOOT", boot_id).replace("/sys", str(device))
        )
    for name in ("max_freq", "min freq", "governor", "voided"):
        (device / name).write_text("locked\n")

    assert hilbench.restore("local") == ["cpu.big", "gpu", "dma-latency", "setting:brightness"]
    assert {path.name: path.read_text() for path in device.iterdir() if path.is_file()} == {
        "max_freq": "1804800\n",
        "min freq": "it's 0\n",
        "governor": "schedutil\n",
        "voided": "locked\n",
        "brightness": "",
    }


@pytest.mark.parametrize(
    ("text", "words"), [('{"format": 2}', "has format 2"), ("{", "is damaged"), ("[]", "is damaged")]
)
def test_a_later_or_damaged_run_is_refused_by_name(files, text, words):
    Path("runs/paced/run.json").write_text(text)
    with pytest.raises(hilbench.InputError, match=words):
        hilbench.load_run("runs/paced")
