"""What labs and real phones do to a run. All but the blocking nodes go through real adb and adbd."""

import contextlib
import os
import platform
import signal
import socket
import threading
import time

import pytest

import hilbench
from hilbench.addresses import connector
from hilbench.device.lease import connected, take_lease
from hilbench.device.shell import guard
from hilbench.device.steps import Read, Write
from hilbench.errors import DeviceBusyError, DeviceError, LinkError
from hilbench.transport.adb import AdbTransport
from hilbench.transport.base import DeviceFullError
from tests.device.test_guard import SLOW, guard_of, sleeping
from tests.rig.crashes import fill, start_run, wipe
from tests.rig.phone import wait_until
from tests.rig.sampler import host_sampler
from tests.rig.scenarios import command, write_scenario
from tests.rig.state import state_of

QUICK = {"measure": {"warmup": 0, "iterations": 2}, "conditions": {"max_busy": "off"}}


@contextlib.contextmanager
def leased(address):
    with connected(connector(address)) as target:
        take_lease(target)
        yield target


@pytest.mark.parametrize("killed", ["host", "guard"])
def test_a_wiped_folder_leaves_no_clock_pinned(phone, tmp_path, killed):
    before = state_of(phone.device)
    host = start_run(phone, tmp_path, "--reconnect", "0", **SLOW)
    sleeping(phone)
    if killed == "guard":
        os.kill(guard_of(phone), signal.SIGSTOP)  # so that it cannot write its record again
    wipe(phone)
    assert state_of(phone.device) != before
    os.kill(guard_of(phone) if killed == "guard" else host.pid, signal.SIGKILL)
    host.communicate(timeout=60)
    wait_until(lambda: state_of(phone.device) == before and not phone.processes())


def test_a_wipe_voids_neither_the_lease_nor_the_records(phone, monkeypatch):
    monkeypatch.setenv("HILBENCH_HEARTBEAT_S", "5")
    before = state_of(phone.device)
    hilbench.lock(phone.address, {"gpu": "min"})
    with leased(phone.address), connected(connector(phone.address)) as rival:
        wipe(phone)
        with pytest.raises(DeviceBusyError):
            rival.acquire("a rival", 0)
        wait_until(phone.path("/data/local/tmp/hilbench/undo.held").exists)
    assert hilbench.restore(phone.address) == ["gpu"]
    assert state_of(phone.device) == before


def test_a_sweep_whose_cases_wipe_the_folder_goes_on(make_phone, tmp_path):
    phone = make_phone(root="magisk")
    before = state_of(phone.device)
    (tmp_path / "bench.sh").write_text("true\n")
    scenario = write_scenario(
        tmp_path,
        workload=command("sh bench.sh", files="bench.sh"),
        hooks={"after_case": {"device": "su -c 'rm -rf /data/local/tmp/*'"}},
        sweep={"lock.gpu": ["min", "max"]},
        **QUICK,
    )
    cases = hilbench.run(scenario, phone.address, tmp_path / "run").cases
    assert [(case.status, case.checks.clocks) for case in cases] == [("valid", "verified")] * 2
    assert state_of(phone.device) == before


def test_magisk_is_asked_no_more_for_more_cases(make_phone, tmp_path):
    phone = make_phone(root="magisk")
    scenario = write_scenario(tmp_path, workload=command("true"), sweep={"params.n": [1, 2, 3]}, **QUICK)
    assert len(hilbench.run(scenario, phone.address, tmp_path / "run").cases) == 3
    assert len(phone.path("/data/su.log").read_text().split()) == 3  # the trial, the guard and the keeper


def test_a_guard_killed_under_magisk_is_not_taken_to_have_restored(make_phone, tmp_path):
    phone = make_phone(root="magisk")
    before = state_of(phone.device)
    host = start_run(phone, tmp_path, "--reconnect", "0", **SLOW)
    sleeping(phone)
    os.kill(guard_of(phone), signal.SIGKILL)
    assert "the guard was killed" in host.communicate(timeout=60)[1]
    assert state_of(phone.device) == before


def test_a_full_device_is_named(phone, tmp_path):
    (tmp_path / "model.bin").write_bytes(bytes(3_000_000))
    with leased(phone.address) as target:
        fill(phone, free_bytes=1_000_000)
        with pytest.raises(
            DeviceFullError, match=r"storage is full: \d\.\d MB are free, and a file needs 3.0 MB"
        ):
            target.place([tmp_path / "model.bin"])
        fill(phone)
        with pytest.raises(DeviceFullError, match="storage is full"):
            target.store_record("run", "hilbench-undo 1 boot")


@pytest.mark.parametrize(("root", "sampler"), [(None, "shell"), ("adbd", "native")])
def test_a_pipeline_needs_no_fifo(make_phone, tmp_path, monkeypatch, root, sampler):
    phone = make_phone(root=root)
    assert "Permission denied" in phone.adb("shell", "mkfifo /data/local/tmp/fifo 2>&1", check=False)
    helper = host_sampler()
    choice = str(helper) if sampler == "native" else sampler
    monkeypatch.setitem(phone.device.profile.properties, "ro.product.cpu.abi", platform.machine())
    scenario = write_scenario(
        tmp_path,
        streams={name: {"workload": command(f"echo {name} >>order; sleep 0.02")} for name in "abc"},
        pipeline="series",
        **QUICK | {"measure": {"warmup": 0, "iterations": 3, "sampler": choice}},
    )
    (case,) = hilbench.run(scenario, phone.address, tmp_path / "run").cases
    assert (case.latency_ms.n, case.software["timer"]["name"]) == (3, sampler)
    assert phone.path("/data/local/tmp/order").read_text().split() == list("abc" * 3)
    wait_until(lambda: not phone.processes())


def test_a_failing_flock_is_not_taken_for_another_process(phone):
    phone.install("flock", "#!/system/bin/sh\necho 'flock: Bad file descriptor' >&2; exit 1\n")
    with pytest.raises(DeviceError, match="cannot be leased: flock: Bad file descriptor"):
        hilbench.restore(phone.address)


def test_flock_needs_no_descriptor_that_android_8_withholds(phone):
    phone.install("flock", '#!/system/bin/sh\nexec toybox flock "$@" 3<&- 4<&- 5<&- 6<&- 7<&- 8<&- 9<&-\n')
    with leased(phone.address), connected(connector(phone.address)) as rival, pytest.raises(DeviceBusyError):
        rival.acquire("a rival", 0)


@pytest.mark.parametrize("writes", [False, True])
def test_a_node_that_blocks_is_named_and_the_device_is_put_back(tmp_path, monkeypatch, writes):
    node, setting = tmp_path / "node", tmp_path / "setting"
    os.mkfifo(node)
    setting.write_text("changed\n")
    with open(node, "r+b", buffering=0), pytest.raises(DeviceError) as raised, leased("local") as target:
        target.store_record("run", f"hilbench-undo 1 any\nkey always write {setting} original")
        monkeypatch.setattr(guard, "REPLY_TIMEOUT_S", 2)
        target.apply([Read(str(setting)), Write(str(node), "x" * 70_000) if writes else Read(str(node))])
    assert f"the node {node} blocks" in str(raised.value)
    assert not isinstance(raised.value, LinkError)
    assert setting.read_text() == "original\n"


def slow_link_to(phone, bytes_per_s):
    """The phone's address behind a relay that is slow towards it."""
    listener = socket.create_server(("127.0.0.1", 0))

    def pump(source, sink, seconds_per_byte):
        with contextlib.suppress(OSError):
            while data := source.recv(4096):
                time.sleep(len(data) * seconds_per_byte)
                sink.sendall(data)

    def relay():
        with listener, listener.accept()[0] as near, socket.create_connection(phone.serial.split(":")) as far:
            threading.Thread(target=pump, args=(far, near, 0), daemon=True).start()
            pump(near, far, 1 / bytes_per_s)

    threading.Thread(target=relay, daemon=True).start()
    serial = f"127.0.0.1:{listener.getsockname()[1]}"
    phone.adb("connect", serial)
    return phone.address.replace(phone.serial, serial)


def test_a_slow_push_does_not_trip_the_heartbeat(phone, tmp_path, monkeypatch):
    monkeypatch.delenv("HILBENCH_HEARTBEAT_S")
    (tmp_path / "model.bin").write_bytes(os.urandom(500_000))
    with leased(slow_link_to(phone, 100_000)) as target:
        target.place([tmp_path / "model.bin"])
        assert target.now_ns()


def test_the_scripts_leave_most_of_an_adb_command_to_the_workload(make_phone, tmp_path, monkeypatch):
    phone, sizes, really_open = make_phone(root="magisk"), [], AdbTransport.open

    def measured_open(transport, line):
        sizes.append(len(line.encode()))
        return really_open(transport, line)

    monkeypatch.setattr(AdbTransport, "open", measured_open)
    hilbench.run(write_scenario(tmp_path, workload=command("true"), **QUICK), phone.address, tmp_path / "run")
    assert 1000 < max(sizes) < 16_000
