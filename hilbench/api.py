"""What the commands other than `run` do, for Python callers too."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hilbench.addresses import choose_address, connector
from hilbench.device.capture import capture
from hilbench.device.hardware import Hardware, discover
from hilbench.device.inspection import inspection
from hilbench.device.lease import connected, take_lease
from hilbench.device.locking import LockPlan, plan_locks
from hilbench.device.target import Target
from hilbench.errors import DeviceError, InputError
from hilbench.inputs.document import Document
from hilbench.inputs.schema import Schema, validate
from hilbench.profile import load_profile, profile_document, shipped_profile_for
from hilbench.scenario.locks import Locks


class _LockSection(Schema):
    lock: Locks


@contextlib.contextmanager
def discovered(
    device: str | None, profile: str | None = None, needs_root: bool = False
) -> Iterator[tuple[Target, Hardware]]:
    nodes = load_profile(profile).nodes if profile else None
    with connected(connector(choose_address(device), needs_root=needs_root)) as target:
        yield target, discover(target, nodes)


def inspect(device: str | None = None, profile: str | None = None) -> dict[str, Any]:
    """What `hilbench inspect --json` prints. It takes no lease and changes nothing."""
    with discovered(device, profile) as (target, hardware):
        return inspection(target, hardware)


def capture_profile(device: str | None = None, name: str = "captured", profile: str | None = None) -> str:
    """The device as the text of a profile, with the compute model of `profile` or of its SoC."""
    from hilbench.model.compute import compute_in

    with discovered(device, profile) as (target, hardware):
        similar = profile or shipped_profile_for(hardware.identity.soc)
        compute = compute_in(profile_document(similar)) if similar else None
        return capture(
            target, hardware, name, compute and compute.model_dump(mode="json", exclude_unset=True)
        )


def lock(
    device: str | None, locks: Mapping[str, Any], profile: str | None = None, wait_s: float = 0.0
) -> LockPlan:
    """Hold clocks until `restore`. `locks` is a scenario's `lock:` section."""
    document = Document({"lock": dict(locks)}, "the command line", Path.cwd())
    requests = validate(_LockSection, document.data, document).lock
    with discovered(device, profile, needs_root=True) as (target, hardware):
        plan = plan_locks(
            requests,
            hardware.clocks,
            bool(target.access.root),
            lambda name, cause: InputError(f"{name}: {cause}"),
        )
        if plan.obstacles:
            raise DeviceError("\n  ".join([f"{target.address} cannot hold these clocks:", *plan.obstacles]))
        lease = take_lease(target, wait_s)
        lease.hold(plan.locks, hardware.clocks)
        plan.unconfirmed += [
            f"{key} is set but not in effect: {why}." for key, why in lease.held.unconfirmed.items()
        ]
        return plan


def restore(device: str | None = None, wait_s: float = 0.0, forget: bool = False) -> list[str]:
    """Undo held locks and whatever a dead run left. Returns what was put back."""
    with connected(connector(choose_address(device), needs_root=True)) as target:
        lease = take_lease(target, wait_s, forget)
        return [*lease.recovered, *lease.held.revert()]
