import contextlib
from dataclasses import dataclass

import pytest

from hilbench.addresses import connector
from hilbench.device.hardware import discover
from hilbench.device.lease import connected, take_lease
from hilbench.emulator.device import EmulatedDevice
from hilbench.emulator.target import EmulatedTarget
from tests.rig.retail import as_shipped


@dataclass
class Rigged:
    device: EmulatedDevice
    connect: object

    @contextlib.contextmanager
    def leased(self):
        with connected(self.connect) as target:
            yield target, discover(target), take_lease(target)


def in_process(device):
    return Rigged(device, lambda: EmulatedTarget(device, "emu:test"))


@pytest.fixture
def rig_behind_adbd(make_phone):
    def make(profile):
        phone = as_shipped(make_phone, profile)
        return Rigged(phone.device, connector(phone.address))

    return make


@pytest.fixture(params=["in-process", pytest.param("adbd", marks=pytest.mark.rig)])
def rig(request):
    """`rig(profile)` is the same device either in-process or behind a real adbd."""
    if request.param == "adbd":
        return request.getfixturevalue("rig_behind_adbd")
    return lambda profile: in_process(
        profile if isinstance(profile, EmulatedDevice) else EmulatedDevice.named(profile)
    )
