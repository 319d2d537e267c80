import contextlib
from dataclasses import dataclass

import pytest

from hilbench.addresses import connector
from hilbench.device.hardware import discover
from hilbench.device.lease import connected, take_lease
from hilbench.emulator.device import EmulatedDevice
from hilbench.emulator.target import EmulatedTarget


@dataclass
class Rigged:
    device: EmulatedDevice
    connect: object

    @contextlib.contextmanager
    def leased(self):
        with connected(self.connect) as target:
            yield target, discover(target), take_lease(target)


@pytest.fixture(params=["in-process", "adbd"])
def rig(request):
    """`rig(profile)` is the same device either in-process or behind a real adbd."""

    def make(profile):
        device = profile if isinstance(profile, EmulatedDevice) else EmulatedDevice.named(profile)
        if request.param == "in-process":
            return Rigged(device, lambda: EmulatedTarget(device, "emu:test"))
        phone = request.getfixturevalue("make_phone")(device, root="adbd" if device.profile.root else None)
        return Rigged(device, connector(phone.address))

    return make
