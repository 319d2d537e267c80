"""An emulated device runs on the scheduler model, so a calibration should find the costs that were planted in it."""

import pytest

from hilbench.calibration.calibrate import calibrate
from hilbench.calibration.campaign import TooFewProbesError
from hilbench.calibration.probes import FAMILIES, Family, drawn
from hilbench.calibration.subject import Subject
from hilbench.calibration.writers import write
from hilbench.emulator.target import EmulatedTarget
from hilbench.errors import InputError, LinkError
from hilbench.formats import load_graph
from hilbench.formats.graph.kinds import kind_of
from hilbench.measure.case import CaseRun
from hilbench.measure.progress import Observer
from hilbench.measure.session import RunOptions
from hilbench.model.compute import load_compute
from hilbench.model.predict import predict
from hilbench.report import render
from hilbench.report.views.calibration import as_json
from hilbench.results.findings import finding
from hilbench.results.folder import load_run
from tests.rig.scenarios import emulated, run_on, write_scenario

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


@pytest.fixture
def small_opening(monkeypatch):
    """The probes that every calibration begins with have hundreds of layers, or 100 MB of weights."""
    monkeypatch.setitem(FAMILIES, "dispatch", Family(lambda net, _: net.conv(net.input((8, 2, 2)), 8)))
    monkeypatch.setitem(FAMILIES, "bandwidth", Family(lambda net, _: net.dense(net.input((1, 256)), 256)))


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


def test_a_calibration_that_was_cut_short_goes_on_without_repeating(tmp_path, small_opening):
    def interrupt(probes, spent_s):
        if probes == 12:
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
    assert len(before) == 12 < len(after) and after[1:12] == before[1:]
    assert after[0].params == before[0].params == {"probe": "precision", "precision": "fp32"}
    assert load_compute(run.profile).runtimes["ncnn"].units["cpu"].calibration.threads == 2


def test_a_precision_that_the_runtime_refuses_is_no_failure(tmp_path, monkeypatch, small_opening):
    measure_round = CaseRun.measure_round

    def without_int8(run):
        case = measure_round(run)
        if case.params.get("precision") == "int8":
            refusal = [finding("workload-failed", "It has no kernels for int8.")]
            case = case.model_copy(update={"status": "failed", "findings": refusal})
            run.session.folder.write_case(case)
        return case

    monkeypatch.setattr(CaseRun, "measure_round", without_int8)
    for resume in (False, True):
        run = calibrated(tmp_path, Subject("ncnn", threads=2), 0.1, resume=resume)
        assert as_json(run)["refused_precisions"]["int8"] == "It has no kernels for int8."
    report = render(load_run(run.folder), "md")
    assert "**Pass" in report and "1 skipped" in report and "It has no kernels for int8." in report


class Notices(Observer):
    def __init__(self):
        self.said = []

    def notice(self, message):
        self.said.append(message)


def disturbed(monkeypatch, is_struck):
    """The emulator has no rivals for its CPUs, so the finding is added to the timed probes that `is_struck` picks."""
    measure_round = CaseRun.measure_round

    def measured(run):
        case = measure_round(run)
        if "seed" in case.params and is_struck(case.params):
            case.findings.append(finding("contended", "A call waited for a CPU."))
            run.session.folder.write_case(case)
        return case

    monkeypatch.setattr(CaseRun, "measure_round", measured)


def test_a_busy_device_is_named_as_the_cause_and_goes_on_once_it_is_quiet(
    tmp_path, monkeypatch, small_opening
):
    monkeypatch.setattr("hilbench.calibration.campaign._MAX_LOST_IN_A_ROW", 3)
    subject, notices, spared = Subject("ncnn", threads=2), Notices(), []
    disturbed(monkeypatch, lambda params: not spared or params["seed"] >= 40 * spared[0])
    cause = r"contended: \d probes. A call waited for a CPU. Stop other work"
    with pytest.raises(TooFewProbesError, match=cause) as raised:
        calibrated(tmp_path, subject, 1)
    assert raised.value.exit_code == 4

    spared.append(len(load_run(tmp_path / "run").cases) + 3)
    found = as_json(calibrated(tmp_path, subject, 1000, resume=True, observer=notices))
    assert found["left_out"] == {"contended": 3} and found["bandwidth_gbps"] and found["clock_exponent"]
    assert notices.said[-1].startswith(
        "Stopped early, since 3 probes in a row were of no use. Left out as contended"
    )


def test_it_waits_for_a_link_that_drops_and_needs_no_copy_to_be_kept(tmp_path, monkeypatch, small_opening):
    counts, notices = [], Notices()

    def drop(probes, spent_s):
        counts.append(probes)
        if len(counts) == 9:
            raise LinkError("the link dropped")

    (tmp_path / "file").touch()
    monkeypatch.setenv("HILBENCH_PROFILES", str(tmp_path / "file" / "profiles"))
    run = calibrated(tmp_path, Subject("ncnn", threads=2), 1, drop, observer=notices)
    assert counts[7:11] == [8, 9, 9, 10] and load_compute(run.profile).probed_units and run.kept is None
    assert notices.said[0].startswith("the link dropped. Waiting") and "need --profile" in notices.said[1]


def test_each_calibration_adds_to_the_profile_and_no_command_loses_one(cli, tmp_path, small_opening):
    def added(name, subject):
        options = RunOptions(("emu:reference",), tmp_path / f"{name}-{subject.runtime}-{subject.backend}")
        return calibrate(subject, tmp_path / name, options, 0.1)

    common = "calibrate", "-d", "emu:reference", "--budget", "1s", "-o"
    first = cli(*common, "phone.yaml", "--runtime", "NCNN", "--set", "workload.env.Mixed_Case=1")
    assert first.code == 0 and "These are emulated numbers" in first.out, first.err
    [folder] = (tmp_path / "reports").iterdir()
    assert load_run(folder).cases[0].workload["env"] == {"Mixed_Case": "1"}
    cpu = load_compute(tmp_path / "phone.yaml").runtimes["ncnn"].units["cpu"]
    assert as_json(added("phone.yaml", Subject("ncnn", "gpu")))["unit"] == "gpu"
    # A file that lacks both of those must not take them out of the copy that is kept.
    (tmp_path / "other.yaml").write_text(
        "format: 1\nname: other\ncompute: {memory: {gbps: 9}, units: {cpu: {gflops: {fp32: 9}, gbps: 5}}}\n"
    )
    kept = added("other.yaml", Subject("ncnn")).kept
    added("phone.yaml", Subject("litert"))

    runtimes = load_compute(tmp_path / "phone.yaml").runtimes
    assert runtimes["ncnn"].units["cpu"] == cpu != runtimes["litert"].units["cpu"]
    assert runtimes["ncnn"].units["gpu"].calibration and not runtimes["litert"].units["gpu"].calibration
    assert load_compute(kept).runtimes["ncnn"].units["gpu"] == runtimes["ncnn"].units["gpu"]

    model = write(drawn("vision-network", -1), tmp_path / "mine.param")
    workload = {"runtime": "ncnn", "model": str(model), "backend": "gpu"}
    scenario = write_scenario(tmp_path, workload=workload, measure={"iterations": 5})
    with open(kept, "a") as file:
        file.write("[")
    mine = cli("run", scenario, "-d", "emu:reference", "-o", "reports/mine", "--json")
    assert mine.cases[0]["prediction"] and "mend it, or delete it. This run goes on without it" in mine.err
    refused = cli(*common, "phone.yaml", "--runtime", "ncnn")
    assert refused.code == 2 and f"{kept}" in refused.err and "delete it" in refused.err

    assert len(cli("history", "--json").cases) == 1 < len(cli("history", folder, "--json").cases)
    assert "is a calibration" in cli("model", "fit", folder, "-o", "fit.yaml").err
    assert "holds a calibration" in cli("model", "fit", "reports/mine", "-o", "phone.yaml").err
    before = load_compute(tmp_path / "phone.yaml")
    assert cli("model", "fit", "reports/mine", "--base", "phone.yaml", "-o", "phone.yaml").code == 0
    after = load_compute(tmp_path / "phone.yaml")
    assert (after.units, after.runtimes["litert"]) == (before.units, before.runtimes["litert"])
    gpu = after.runtimes["ncnn"].units["gpu"]
    assert after.runtimes["ncnn"].units["cpu"] == cpu and gpu.calibration.networks == 1
    assert gpu.corrections == before.runtimes["ncnn"].units["gpu"].corrections


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--runtime onxruntime -o p.yaml", "onnxruntime"),
        ("--runtime mnn -o p.yaml", "runtime to calibrate"),
        ("--runtime ncnn --backend fusion -o p.yaml", "backend of one unit"),
        ("--runtime ncnn --set measure.iterations=3 -o p.yaml", "chooses `measure.iterations` itself"),
        ("--runtime ncnn --set Workload.Backend=gpu -o p.yaml", "use --backend"),
        ("--runtime ncnn --set workload.batch=4 -o p.yaml", "chooses `workload.batch` itself"),
        ("--runtime ncnn --lock gpu=all -o p.yaml", "--lock lock.gpu: 'all' is not"),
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
