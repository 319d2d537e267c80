"""An emulated device runs on the scheduler model, so a calibration should find the costs that were planted in it."""

import pytest

from hilbench.calibration.calibrate import calibrate
from hilbench.calibration.probes import drawn
from hilbench.calibration.subject import Subject
from hilbench.calibration.writers import write
from hilbench.emulator.target import EmulatedTarget
from hilbench.errors import InputError
from hilbench.formats import load_graph
from hilbench.formats.graph.kinds import kind_of
from hilbench.measure.session import RunOptions
from hilbench.model.compute import load_compute
from hilbench.model.predict import predict
from hilbench.report.views.calibration import as_json
from hilbench.results.folder import load_run
from tests.rig.scenarios import emulated, run_on

REFERENCE = load_compute("reference")
PLANTED = REFERENCE.with_unit(
    "gpu",
    gflops={name: peak / 2.5 for name, peak in REFERENCE.units["gpu"].gflops.items()},
    dispatch_us=70.0,
    wake_us=900.0,
    clock_exponent=0.7,
    unsupported_operators=("Softplus", "LRN", "Floor"),
)
LOCKED = {"lock.gpu": "max", "lock.ddr": "max", "lock.cpu": "max"}


def planted_device():
    return emulated(compute=PLANTED.model_dump(mode="json", exclude_defaults=True))


def calibrated(folder, subject, budget_s, on_probe=lambda *_: None, **options):
    device = planted_device()
    options = RunOptions(
        ("emu:reference",),
        folder / "run",
        connect=lambda address: EmulatedTarget(device, address, 0),
        **options,
    )
    return calibrate(subject, folder / "phone.yaml", options, budget_s, on_probe)


def test_planted_costs_are_recovered_and_later_runs_find_them(tmp_path):
    run = calibrated(tmp_path, Subject("onnxruntime", "gpu", settings=LOCKED), 40)
    found, compute = as_json(run), load_compute(run.profile)

    known = {op for op in found["unsupported_operators"] if kind_of(op) != "custom"}
    assert known == {"Softplus", "LRN", "Floor"}
    assert {"Conv", "Erf", "Ceil", "Softmax"} <= set(found["supported_operators"])
    assert found["dispatch_us"] == pytest.approx(70, rel=0.15)
    assert found["handoff_us"] == pytest.approx(900 + 50, rel=0.15)
    assert found["clock_exponent"] == pytest.approx(0.7, abs=0.1)
    assert "conv+relu" in found["fuses"] and found["emulated"]
    for seed in range(-6, 0):  # no probe has a negative seed
        model = write(drawn("vision-network", seed), tmp_path / "unseen.onnx")
        ours, truth, shipped = (
            predict(load_graph(model), each, policy="gpu") for each in (compute, PLANTED, REFERENCE)
        )
        assert ours.latency_ms == pytest.approx(truth.latency_ms, rel=0.12)
        assert shipped.latency_ms < truth.latency_ms / 1.5 and ours.label == "estimate"
    assert load_compute(run.kept).runtimes == compute.runtimes
    assert compute.for_runtime("litert").units == REFERENCE.units

    workload = {"runtime": "onnxruntime", "model": str(model), "backend": "gpu"}
    (case,) = run_on(planted_device(), tmp_path, workload=workload, lock={"gpu": "max", "ddr": "max"}).cases
    assert case.prediction["ratio"] == pytest.approx(1, abs=0.12)


def test_a_calibration_that_was_cut_short_goes_on_without_repeating(tmp_path):
    def interrupt(probes, spent_s):
        if probes == 6:
            raise KeyboardInterrupt

    subject = Subject("ncnn", threads=2)
    with pytest.raises(KeyboardInterrupt):
        calibrated(tmp_path, subject, 2, interrupt)
    before = load_run(tmp_path / "run").cases
    assert not (tmp_path / "phone.yaml").exists()

    with pytest.raises(InputError, match="it was made with another runtime, backend, number of threads"):
        calibrated(tmp_path, Subject("ncnn", threads=1), 2, resume=True)
    run = calibrated(tmp_path, subject, 2, resume=True)
    after = load_run(run.folder).cases
    assert after[: len(before)] == before and len(after) > len(before)
    assert load_compute(run.profile).runtimes["ncnn"].units["cpu"].calibration.threads == 2


def test_each_calibration_adds_to_the_profile(cli, tmp_path):
    common = "calibrate", "-d", "emu:reference", "--budget", "1s", "-o", "phone.yaml"
    first = cli(*common, "--runtime", "ncnn")
    assert first.code == 0 and "These are emulated numbers" in first.out, first.err
    cpu = load_compute(tmp_path / "phone.yaml").runtimes["ncnn"].units["cpu"]
    assert cli(*common, "--runtime", "NCNN", "--backend", "gpu", "--json").json["unit"] == "gpu"
    assert cli(*common, "--runtime", "litert").code == 0

    runtimes = load_compute(tmp_path / "phone.yaml").runtimes
    assert runtimes["ncnn"].units["cpu"] == cpu != runtimes["litert"].units["cpu"]
    assert runtimes["ncnn"].units["gpu"].calibration and not runtimes["litert"].units["gpu"].calibration


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--runtime onxruntime -o p.yaml", "onnxruntime"),
        ("--runtime mnn -o p.yaml", "runtime to calibrate"),
        ("--runtime ncnn --backend fusion -o p.yaml", "backend of one unit"),
        ("--runtime ncnn --set measure.iterations=3 -o p.yaml", "chooses `measure.iterations` itself"),
        ("--runtime ncnn -o nowhere/p.yaml", "a folder that exists"),
        ("--runtime ncnn -o notes.yaml", "would be lost"),
        ("--runtime ncnn -o other.yaml", "is the profile of rk3588"),
        ("--runtime ncnn --budget soon -o p.yaml", "soon"),
    ],
)
def test_bad_input_is_refused_before_anything_is_measured(cli, tmp_path, arguments, message):
    (tmp_path / "notes.yaml").write_text("mine: 1\n")
    (tmp_path / "other.yaml").write_text("format: 1\nname: other\nsoc: rk3588\n")
    done = cli("calibrate", "-d", "emu:reference", *arguments.split())
    assert done.code == 2 and message in " ".join(done.err.split())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes.yaml", "other.yaml"]
