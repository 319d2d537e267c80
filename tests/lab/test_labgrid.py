"""Against labgrid's own coordinator, exporter and client, on loopback."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
import time

import pytest

from hilbench.errors import DeviceBusyError, DeviceError, InputError, LinkError
from hilbench.lab import labgrid
from hilbench.lab.labgrid import reserved

PLACES = """
phone: {tags: {board: pixel, hilbench_device: "emu:reference"}, matches: []}
board: {tags: {board: rock}, matches: [{exporter: "*", group: rock, cls: NetworkService}]}
bare: {tags: {board: bare}, matches: []}
"""
EXPORTS = """
other: {NetworkService: {address: 127.0.0.2, username: nobody}}
rock: {NetworkService: {address: 127.0.0.1, username: bench, port: 2222}}
"""
PIXEL = {"board": "pixel"}


@contextlib.contextmanager
def started(module, *arguments, folder):
    command = [sys.executable, "-m", f"labgrid.remote.{module}", *arguments]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labgrid")
    (folder / "places.yaml").write_text(PLACES)
    with started("coordinator", "--listen", "127.0.0.1:0", folder=folder) as process:
        address = next(text for text in process.stdout if text.startswith("listening on")).split()[-1]
        with contextlib.closing(labgrid._CoordinatorClient(address)) as client:
            client.sign_in()
            yield client


def reservations(lab):
    return list(lab.call("GetReservations").reservations)


@pytest.mark.parametrize("ending", [None, RuntimeError, KeyboardInterrupt])
def test_the_place_is_released_on_any_exit(lab, ending):
    with contextlib.suppress(RuntimeError, KeyboardInterrupt), reserved(PIXEL, lab.address) as device:
        held = [dict(each.allocations) for each in reservations(lab)]
        if ending:
            raise ending
    assert (device, held, reservations(lab)) == ("emu:reference", [{"main": "phone"}], [])


def test_the_reservation_is_kept_alive_and_its_loss_is_told(lab, monkeypatch, caplog):
    monkeypatch.setattr(labgrid, "KEEP_ALIVE_S", 0.05)
    with reserved(PIXEL, lab.address):
        [first] = reservations(lab)
        until(lambda: reservations(lab)[0].timeout > first.timeout + 0.1)
        lab.call("CancelReservation", token=first.token)
        until(lambda: "reservation of phone has ended" in caplog.text)


def test_others_wait_and_cannot_take_the_place(lab):
    def wait_for_it():
        with reserved(PIXEL, lab.address) as device:
            given.append(device)

    given, waiting = [], threading.Thread(target=wait_for_it)
    with reserved(PIXEL, lab.address):
        command = [sys.executable, "-m", "labgrid.remote.client", "-x", lab.address, "-p", "phone", "acquire"]
        refused = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert refused.returncode and "reserved" in refused.stderr
        with (
            pytest.raises(DeviceBusyError, match="board=pixel is in use"),
            reserved(PIXEL, lab.address, wait_s=0),
        ):
            pass
        waiting.start()
        until(lambda: len(reservations(lab)) == 2)
        assert given == []
    # The coordinator hands a freed place on every 15 s, or when any reservation comes or goes.
    nudge = lab.call("CreateReservation", filters={"main": {"filter": {"board": "bare"}}})
    lab.call("CancelReservation", token=nudge.reservation.token)
    waiting.join()
    assert (given, reservations(lab)) == (["emu:reference"], [])


def test_a_network_service_becomes_an_ssh_address(lab, tmp_path):
    (tmp_path / "exports.yaml").write_text(EXPORTS)
    with started("exporter", "-c", lab.address, "exports.yaml", folder=tmp_path):
        until(lambda: any(each.path.group_name == "rock" for each in lab.resources()))
        with reserved({"name": "board"}, lab.address) as device:
            assert device == "ssh://bench@127.0.0.1:2222"


@pytest.mark.parametrize(
    ("tags", "error", "cause"),
    [
        ({"board": "pixle"}, InputError, "board=pixel"),
        ({}, InputError, "one tag"),
        ({"board": "bare"}, DeviceError, "set-tags"),
    ],
)
def test_mistakes_are_named_and_hold_nothing(lab, tags, error, cause):
    with pytest.raises(error, match=cause), reserved(tags, lab.address):
        pass
    assert reservations(lab) == []


def test_a_coordinator_that_is_not_there():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with (
            pytest.raises(LinkError, match="does not answer"),
            reserved(PIXEL, f"127.0.0.1:{unanswered.getsockname()[1]}"),
        ):
            pass


def test_a_cancelled_job_gives_its_place_back(lab, tmp_path):
    command = [
        sys.executable,
        "-m",
        "hilbench",
        "run",
        "quickstart",
        "-n",
        "10000000",
        "--labgrid",
        "board=pixel",
        "-o",
        "run",
    ]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"LG_COORDINATOR": lab.address}) as job:
        try:
            until((tmp_path / "run/run.json").exists)
            assert len(reservations(lab)) == 1
        finally:
            job.terminate()
    assert (job.returncode, reservations(lab)) == (130, [])
