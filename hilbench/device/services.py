"""Android's services that undo a lock, and how each is kept from it."""

import re
from collections.abc import Mapping, Sequence

from hilbench.device.change import Change
from hilbench.device.steps import AwaitProperty, Command, Result, Step

# They rewrite the limit nodes. Stopping a thermal one also removes the skin temperature's protection.
KNOWN_SERVICES = (
    *("thermal-engine", "vendor.thermal-engine", "perfd", "vendor.perfd", "mpdecision", "perf2-hal-1-0"),
    *("mi_thermald", "thermal", "thermal_core", "thermalloadalgod"),
    *("vendor.power-hal-aidl", "vendor.power-hal-1-3", "vendor.power-hal-1-2", "power-hal-1-0"),
)

# A power HAL that starts while this is 0 answers its callers, but applies no hints until it is 1.
POWER_HINTS = "vendor.powerhal.init"
_POWER_HAL = re.compile(r"power-hal|^vendor\.power(-default)?$")


def service_names(asked: Sequence[str], properties: Mapping[str, str]) -> list[str]:
    """`known` stands for those of the known services that this device has, and can do without."""
    known = [n for n in KNOWN_SERVICES if f"init.svc.{n}" in properties and not would_hang(n, properties)]
    return [name for word in asked for name in (known if word == "known" else [word])]


def would_hang(service: str, properties: Mapping[str, str]) -> bool:
    """system_server waits for ever for a power HAL that was stopped."""
    return bool(_POWER_HAL.search(service)) and POWER_HINTS not in properties


def silenced(service: str) -> Change:
    return _without_hints(service) if _POWER_HAL.search(service) else _stopped(service)


def _stopped(service: str) -> Change:
    state = f"init.svc.{service}"

    def undo(found: Sequence[Result]) -> Sequence[Step] | None:
        if not found[0].value:
            return None
        return (
            [Command("start", service), AwaitProperty(state, "running")] if found[0].text == "running" else []
        )

    steps = Command("stop", service), AwaitProperty(state, "stopped")
    return Change(f"service:{service}", steps, undo, (Command("getprop", state),))


def _without_hints(service: str) -> Change:
    def undo(found: Sequence[Result]) -> Sequence[Step] | None:
        earlier = found[0].value
        if earlier not in ("0", "1"):
            return None
        return [Command("setprop", POWER_HINTS, found[0].text), AwaitProperty(POWER_HINTS, found[0].text)]

    steps = (
        Command("setprop", POWER_HINTS, "0"),
        Command("setprop", "ctl.restart", service),
        AwaitProperty(POWER_HINTS, "0"),
        AwaitProperty(f"init.svc.{service}", "running"),
    )
    return Change(f"service:{service}", steps, undo, (Command("getprop", POWER_HINTS),))
