"""Whatever a device's nodes and commands say, hilbench describes it or gives a clear error."""

import contextlib
import random
from dataclasses import replace

import pytest

from hilbench.device.capture import capture
from hilbench.device.hardware import discover
from hilbench.device.inspection import inspection
from hilbench.emulator.target import EmulatedTarget
from hilbench.errors import HilbenchError
from hilbench.inputs import shipped
from hilbench.transport.base import Completed
from tests.rig.scenarios import emulated, model, run_on

NONSENSE = [
    "",
    "0",
    "-1",
    "0 0",
    "9" * 40,
    "99999999999",
    "<unknown>",
    "../../x; rm -r $HOME",
    "\x1b[2J",
    "1\n2",
    "١٢",
    "²",
    "1e5",
    "nan",
    "a.b.c",
]


def garbled(profile, seed):
    chance, device = random.Random(f"{profile}/{seed}"), emulated(profile)
    for path in chance.sample(list(device.tree.nodes), len(device.tree.nodes) // 8):
        device.tree.nodes[path] = replace(device.tree.nodes[path], read=chance.choice(NONSENSE).__str__)
    honest = device.android.run

    def run(argv, root):
        text = honest(argv, root).stdout
        cut = chance.randint(0, len(text))
        return Completed(
            0, text if chance.random() < 0.7 else text[:cut] + chance.choice(NONSENSE) + text[cut + 3 :]
        )

    device.android.run = run
    return device


def exercise(profile, seed, folder):
    """Whether a run came through."""
    device = garbled(profile, seed)
    target = EmulatedTarget(device, "emu:garbled")
    hardware = discover(target)
    assert all(list(clock.steps_hz) == sorted(clock.steps_hz) for clock in hardware.clocks)
    assert all(-40 < sensor["celsius"] < 150 for sensor in inspection(target, hardware)["sensors"])
    assert capture(target, hardware, "garbled")
    with contextlib.suppress(HilbenchError):
        locks = {"cpu": "50%", "gpu": "max", "ddr": "min"}
        sections = {"lock": locks, "qos": {"idle_states": False}, "measure": {"warmup": 0, "iterations": 30}}
        return bool(run_on(device, folder, {"best_effort": True}, workload=model(), **sections).cases)
    return False


@pytest.mark.parametrize("profile", shipped.names("devices"))
def test_nonsense_from_a_device_is_no_crash(profile, tmp_path):
    came_through = [exercise(profile, seed, tmp_path) for seed in range(5)]
    assert any(came_through) == (emulated(profile).compute is not None)
