"""Nothing that was measured is lost or measured twice, and nothing unlike it is mixed in."""

import csv
import errno
from collections import Counter

import pytest

import hilbench
from hilbench.emulator.target import EmulatedTarget
from hilbench.emulator.tree import Node, fail
from hilbench.errors import DeviceError, InputError, LinkError
from hilbench.measure.progress import Observer
from hilbench.measure.session import RunOptions
from hilbench.results.samples import read_samples
from hilbench.scenario.load import load_scenario
from hilbench.tuning.tune import tune
from tests.rig.scenarios import codes, command, emulated, model, write_scenario
from tests.rig.state import state_of

ROUNDS = {
    "workload": model(),
    "measure": {"warmup": 2, "iterations": 400, "rounds": 4},
    "sweep": {"lock.gpu": ["min", "max"]},
}


class Interrupter(Observer):
    """Counts the rounds that are begun, and acts in the midst of those whose place in that count is `during`."""

    def __init__(self, during=(), action=None):
        self.begun, self._during, self._action = [], set(during), action

    def progress(self, address, case, activity, share_done):
        if activity == "preparing":
            self.begun.append((case.id, round(share_done * case.settings.measure.rounds) + 1))
        elif activity.endswith("samples") and len(self.begun) in self._during:
            self._during.remove(len(self.begun))
            self._action()

    @property
    def repeated(self):
        return sorted(Counter(self.begun) - Counter(set(self.begun)))


def drop_link():
    raise LinkError("the link dropped")


def press_ctrl_c():
    raise KeyboardInterrupt


def go_on(device, folder, observer, sections=ROUNDS):
    def connect(address):
        return EmulatedTarget(device, address)

    scenario = write_scenario(folder, **sections)
    return hilbench.run(
        scenario, "emu:reference", folder / "run", connect=connect, observer=observer, resume=True
    )


def interrupted(device, folder, during):
    with pytest.raises(KeyboardInterrupt):
        go_on(device, folder, Interrupter([during], press_ctrl_c))


def assert_whole(run):
    assert [(case.status, case.rounds, case.latency_ms.n) for case in run.cases] == [("valid", 4, 400)] * 2
    for case in run.cases:
        measured = read_samples(run, case).measured()
        assert Counter(measured.round.tolist()) == dict.fromkeys([1, 2, 3, 4], 100)
        assert measured.latency_ms.mean() == pytest.approx(case.latency_ms.mean)
    assert not list(run.path.glob("cases/*/round*"))


@pytest.mark.parametrize("during", [[8], [1, 3, 5, 7, 9, 11]])
def test_a_dropped_link_costs_only_the_round_that_it_cut(tmp_path, during):
    observer = Interrupter(during, drop_link)
    run = go_on(emulated(), tmp_path, observer)

    assert_whole(run)
    assert observer.repeated == sorted(observer.begun[place - 1] for place in during)
    case_id, number = observer.begun[during[-1] - 1]
    (cut,) = (case for case in run.cases if case.id == case_id)
    assert number in codes(cut)["restarted"]["evidence"]["rounds"]


def test_a_link_that_never_lasts_a_round_is_given_up(tmp_path):
    observer = Interrupter(range(3, 100), drop_link)
    with pytest.raises(LinkError):
        go_on(emulated(), tmp_path, observer)
    assert len(observer.begun) == 2 + 4


def test_resume_goes_on_with_the_round_that_was_cut(tmp_path):
    device, observer = emulated(), Interrupter()
    interrupted(device, tmp_path, during=6)

    assert_whole(go_on(device, tmp_path, observer))
    assert sorted(number for _, number in observer.begun) == [3, 4, 4]


@pytest.mark.parametrize(
    ("name", "share_left", "rounds"),
    [("round-2.npz", 0, [2, 3, 4]), ("round-2.npz", 0.5, [2, 3, 4]), ("samples.csv", 0.4, [2, 3, 4])],
)
def test_a_round_whose_files_are_cut_short_is_measured_again(tmp_path, name, share_left, rounds):
    device, observer = emulated(), Interrupter()
    interrupted(device, tmp_path, during=7)
    file = next(tmp_path.glob(f"run/cases/*/{name}"))
    file.write_bytes(file.read_bytes()[: int(share_left * file.stat().st_size)])

    assert_whole(go_on(device, tmp_path, observer))
    assert [number for case_id, number in observer.begun if case_id == file.parent.name] == rounds


def test_the_rounds_before_a_hot_battery_are_kept(tmp_path):
    device, observer = emulated(), Interrupter()
    stopped = go_on(device, tmp_path, Interrupter([5], lambda: device.soc.forced_c.update(battery=46.0)))
    assert ["aborted" in codes(case) for case in stopped.cases] == [True]
    device.soc.forced_c.clear()

    assert_whole(go_on(device, tmp_path, observer))
    assert sorted(number for _, number in observer.begun) == [3, 3, 4, 4]


def test_telemetry_keeps_its_columns_when_a_sensor_has_gone(tmp_path):
    device = emulated()
    interrupted(device, tmp_path, during=3)
    del device.tree.nodes["/sys/class/thermal/thermal_zone0/temp"]
    run = go_on(device, tmp_path, Interrupter())

    with next(run.path.glob("cases/*/telemetry.csv")).open() as file:
        header, *rows = csv.reader(file)
    assert {len(row) for row in rows} == {len(header)}
    assert {row[header.index("battery.voltage_v")][:1] for row in rows} <= {"", "3", "4"}


@pytest.mark.parametrize("rounds", [1, 4])
def test_what_was_measured_is_kept_if_the_clean_up_fails(tmp_path, rounds):
    device, path = emulated(), "/sys/class/kgsl/kgsl-3d0/min_pwrlevel"
    before, healthy = state_of(device), device.tree.nodes[path]
    sections = {"workload": model(), "lock": {"gpu": "max"}, "measure": {"iterations": 400, "rounds": rounds}}

    def refuse(_):
        raise fail(errno.EBUSY)

    observer = Interrupter([1], lambda: device.tree.nodes.update({path: Node(healthy.read, refuse)}))
    with pytest.raises(DeviceError, match="could not be put back"):
        go_on(device, tmp_path, observer, sections)
    device.tree.nodes[path] = healthy
    (case,) = go_on(device, tmp_path, observer, sections).cases

    assert (case.status, case.latency_ms.n, observer.repeated) == ("valid", 400, [])
    assert "min_pwrlevel" in codes(case)["cleanup-failed"]["message"]
    assert rounds == 1 or state_of(device) == before


@pytest.mark.parametrize(
    ("key", "named"), [("ro.serialno", "serial number"), ("ro.build.fingerprint", "build was")]
)
def test_resume_refuses_another_phone_at_the_address(tmp_path, key, named):
    device = emulated()
    device.profile.properties["ro.serialno"] = "28FX1"
    interrupted(device, tmp_path, during=3)
    manifest = (tmp_path / "run" / "run.json").read_text()
    device.profile.properties[key] = "another"

    with pytest.raises(InputError, match=named):
        go_on(device, tmp_path, Interrupter())
    assert (tmp_path / "run" / "run.json").read_text() == manifest
    assert "28FX1" not in manifest


def test_a_run_does_not_go_on_with_another_phone_after_a_dropped_link(tmp_path):
    device = emulated()

    def swap():
        device.profile.properties["ro.serialno"] = "another"
        drop_link()

    with pytest.raises(DeviceError, match="came back as another device"):
        go_on(device, tmp_path, Interrupter([3], swap))


@pytest.mark.parametrize(
    ("rounds", "line", "files", "named"),
    [
        (1, "true", "bin/tool", r"files \(tool\)"),
        (2, "true", "bin", r"files \(bin\)"),
        (1, "./bin/tool", [], r"program \(\./bin/tool on local"),
        (2, "MODE=a/b 'FOLDER/bin/tool'; true", [], r"program \(/.*/bin/tool on local"),
    ],
)
def test_resume_refuses_a_rebuilt_program(tmp_path, rounds, line, files, named):
    tool = tmp_path / "bin" / "tool"
    tool.parent.mkdir()
    tool.write_text("#!/bin/sh\n: one build")
    tool.chmod(0o755)
    scenario = write_scenario(
        tmp_path,
        workload=command(line.replace("FOLDER", str(tmp_path)), files=files),
        measure={"warmup": 0, "iterations": 2, "rounds": rounds},
        conditions={"max_busy": "off"},
        sweep={"params.n": [1, 2]},
    )
    with pytest.raises(KeyboardInterrupt):
        hilbench.run(scenario, "local", tmp_path / "run", observer=Interrupter([2], press_ctrl_c))
    tool.write_text("#!/bin/sh\n: another build")

    with pytest.raises(InputError, match=rf"another workload\.{named}"):
        hilbench.run(scenario, "local", tmp_path / "run", resume=True)
    tool.write_text("#!/bin/sh\n: one build")
    assert len(hilbench.run(scenario, "local", tmp_path / "run", resume=True).cases) == 2


@pytest.mark.parametrize(("changed", "named"), [("m.bin", "weights"), ("m.param", "model")])
def test_resume_refuses_other_weights_or_another_model(tmp_path, changed, named):
    (tmp_path / "m.param").write_text("7767517\n2 2\nInput data 0 1 data 0=8 1=8 2=3\nReLU r 1 1 data r\n")
    (tmp_path / "m.bin").write_text("weights")
    sections = {
        "workload": {"runtime": "ncnn", "model": "m.param"},
        "measure": {"warmup": 0, "iterations": 3},
        "sweep": {"lock.gpu": "all"},
    }
    go_on(emulated(), tmp_path, Observer(), sections)
    with (tmp_path / changed).open("a") as file:
        file.write("\n")

    with pytest.raises(InputError, match=rf"another workload\.{named} \({changed}\)"):
        go_on(emulated(), tmp_path, Observer(), sections)


@pytest.mark.parametrize("first_job", ["run", "tune"])
def test_a_second_job_may_not_write_the_folder(tmp_path, first_job):
    refusals = []

    def second_job():
        with pytest.raises(InputError, match="another job is writing") as refused:
            go_on(emulated(), tmp_path, Observer())
        refusals.append(refused.value)

    observer = Interrupter([2], second_job)
    if first_job == "run":
        assert_whole(go_on(emulated(), tmp_path, observer))
    else:
        scenario = load_scenario(write_scenario(tmp_path, **ROUNDS))
        tune(scenario, RunOptions(("emu:reference",), tmp_path / "run", observer=observer))
    assert len(refusals) == 1


def test_a_damaged_case_is_measured_again(tmp_path):
    device, observer = emulated(), Interrupter()
    damaged = go_on(device, tmp_path, Observer()).cases[0].id
    (tmp_path / "run" / "cases" / damaged / "case.json").write_text("")

    assert_whole(go_on(device, tmp_path, observer))
    assert observer.begun == [(damaged, number) for number in (1, 2, 3, 4)]


def test_a_kept_round_holds_no_secret(tmp_path):
    workload = model(env={"API_TOKEN": "hunter2hunter2"}, options={"header": "Bearer hunter2hunter2"})
    with pytest.raises(KeyboardInterrupt):
        go_on(emulated(), tmp_path, Interrupter([3], press_ctrl_c), ROUNDS | {"workload": workload})

    kept = [file.read_bytes() for file in tmp_path.glob("run/cases/*/round-1.npz")]
    assert [(b"API_TOKEN" in each, b"hunter2" in each) for each in kept] == [(True, False)] * 2
