"""Any sequence of locks, refused writes and interruptions, then a restore, gives the starting state."""

import contextlib
import errno
import random
from dataclasses import replace

import pytest

from hilbench.device.hardware import discover
from hilbench.device.lease import take_lease
from hilbench.device.locking import lock_changes, plan_locks
from hilbench.device.steps import Write
from hilbench.emulator.domain import THERMAL, USER
from hilbench.emulator.target import EmulatedTarget
from hilbench.emulator.tree import fail
from hilbench.errors import DeviceError, InputError
from hilbench.inputs import shipped
from hilbench.profile import load_profile
from hilbench.scenario.locks import LockRequest
from tests.rig.scenarios import emulated
from tests.rig.state import state_of

PROFILES = [name for name in shipped.names("devices") if load_profile(name).root]


class GuardDiedError(Exception):
    pass


class FlakyTarget(EmulatedTarget):
    """Any write can be refused, and the guard can die between any two steps."""

    def __init__(self, device, chance):
        super().__init__(device, "emu:flaky")
        self.chance = chance

    def _attempt(self, step):
        if isinstance(step, Write):
            if self.chance.random() < 0.02:
                raise GuardDiedError
            if self.chance.random() < 0.04:
                raise fail(errno.EINVAL)
        return super()._attempt(step)


def random_locks(chance, clocks):
    requests = {}
    for clock in chance.sample(clocks, chance.randint(1, len(clocks))):
        low, high = sorted(chance.randint(0, 100) for _ in range(2))
        request = {
            "min": f"{low}%",
            "max": f"{high if clock.has_range and clock.has_ceiling and chance.random() < 0.3 else low}%",
        }
        if len(clock.governors) > 1 and chance.random() < 0.3:
            request["governor"] = chance.choice(clock.governors)
        requests[clock.name] = LockRequest.model_validate(request)
    return plan_locks(requests, clocks, True, lambda name, cause: InputError(cause)).locks


def give_a_history(device, chance):
    """Earlier limits of the user's, and thermal caps that do not hide them."""
    for domain in device.soc.domains.values():
        if (
            domain.spec.driver in ("cpufreq", "devfreq", "pixel_mali", "exynos_mali")
            and len(domain.steps) > 3
        ):
            floor, ceiling, cap = sorted(chance.sample(domain.steps, 3))
            for requests, who, limit in (
                (domain.floors, USER, floor),
                (domain.ceilings, USER, ceiling),
                (domain.ceilings, THERMAL, cap),
            ):
                if chance.random() < 0.4:
                    requests[who] = limit
            domain.settle()


@pytest.mark.parametrize("profile", PROFILES)
def test_a_restore_gives_the_starting_state(profile):
    changed = 0
    for seed in range(25):
        chance = random.Random(f"{profile}/{seed}")
        device = emulated(profile, thermal={"trips": []})
        give_a_history(device, chance)
        before = state_of(device)
        clocks = list(discover(EmulatedTarget(device, "emu:test")).clocks)
        for _ in range(chance.randint(1, 4)):
            target = FlakyTarget(device, chance)
            with contextlib.suppress(GuardDiedError, DeviceError):
                lease = take_lease(target)
                if chance.random() < 0.3:
                    lease.hold(random_locks(chance, clocks), clocks)
                held = lease.held_locks()
                lease.run.returns_to(
                    change for group in lock_changes(held, clocks).values() for change in group
                )
                for _ in range(chance.randint(1, 3)):
                    lease.run.apply(
                        c
                        for group in lock_changes(random_locks(chance, clocks), clocks, held).values()
                        for c in group
                    )
                    if chance.random() < 0.5:
                        lease.run.revert()
                if chance.random() < 0.5:
                    target.close()
            device.holder = None
            target.sleep(0.1)
        changed += state_of(device) != before
        with contextlib.closing(EmulatedTarget(device, "emu:test")) as target:
            take_lease(target).held.revert()
        assert state_of(device) == before, seed
        assert device.records == {"run": "", "held": ""}
    assert changed > 5


def test_a_cap_that_lifts_while_the_state_is_saved_is_not_kept():
    device = emulated("reference")
    device.soc.forced_c["skin"] = 50.0
    target = EmulatedTarget(device, "emu:test")
    target.sleep(3.45)  # the next poll falls into the pause
    before, big = state_of(device), device.soc.domains["big"]
    capped = big.high
    device.soc.forced_c["skin"] = 30.0
    clocks = discover(target).clocks
    locks = plan_locks({"cpu.big": LockRequest(min="min", max="min")}, clocks, True, None).locks
    take_lease(target).run.apply(lock_changes(locks, clocks)["cpu.big"])
    assert big.thermal_cap > capped
    target.close()
    assert state_of(device) == before


def test_a_node_that_refuses_every_write_leaves_no_record():
    device = emulated("reference")
    for end in ("min", "max"):
        path = f"/sys/class/kgsl/kgsl-3d0/{end}_pwrlevel"
        device.tree.nodes[path] = replace(device.tree.nodes[path], write=None)
    target = EmulatedTarget(device, "emu:test")
    clocks = discover(target).clocks
    lease = take_lease(target)
    with pytest.raises(DeviceError, match=r"max_pwrlevel = 0 was refused \(Permission denied\)"):
        lease.hold(plan_locks({"gpu": LockRequest(min="max", max="max")}, clocks, True, None).locks, clocks)
    assert device.records == {"run": "", "held": ""}
