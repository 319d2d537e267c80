"""Device addresses: which devices there are, and how to connect to one."""

import math
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from hilbench.device.lease import Connect
from hilbench.device.shell.target import ShellTarget
from hilbench.errors import DeviceError, InputError
from hilbench.inputs import shipped
from hilbench.transport.base import Transport
from hilbench.transport.hdc import HdcTransport, hdc_states
from hilbench.transport.local import LocalTransport
from hilbench.transport.ssh import SshTransport
from hilbench.transport.states import ADVICE, usb_states

EMULATED = "emu:"
REPLAY = "replay:"

_FORMS = "an adb serial, adb://HOST:PORT/SERIAL, emu:PROFILE, local, ssh://USER@HOST[:PORT] or hdc:KEY"


@dataclass(frozen=True)
class Listing:
    address: str
    state: str
    emulated: bool = False
    note: str = ""


def choose_address(given: str | None) -> str:
    """`given`, else ANDROID_SERIAL, else the only device attached. Never the emulator unasked."""
    if address := (given or os.environ.get("ANDROID_SERIAL") or "").strip():
        return re.sub(
            r"(?i)^(local$|emu:|replay:|hdc:|ssh://|adb://)", lambda scheme: scheme[0].lower(), address
        )
    ready = ready_addresses()
    if len(ready) > 1:
        raise InputError(f"several devices are attached; choose one with -d: {', '.join(ready)}")
    return ready[0]


def see_the_doctor(address: str) -> str:
    return f"`hilbench doctor -d {shlex.quote(address)}` shows what works on this device, and what to do."


def ready_addresses() -> list[str]:
    """Of the attached devices; at least one."""
    attached, problems = attached_devices()
    if ready := [device.address for device in attached if device.state == "device"]:
        return ready
    causes = [*(f"{device.address} is {device.state}. {device.note}" for device in attached), *problems]
    raise DeviceError(
        " ".join(["no device is ready.", *causes, "Without one, try -d emu:reference or -d local."])
    )


def attached_devices() -> tuple[list[Listing], list[str]]:
    """The devices, and why some kinds could not be looked for."""
    from hilbench.transport.adb import AdbServer

    states, problems = usb_states(), []
    for prefix, find in (("", AdbServer.default().states), ("hdc:", hdc_states)):
        try:
            states |= {prefix + name: state for name, state in find().items()}
        except DeviceError as error:
            problems.append(f"{error}.")
    return [Listing(name, state, note=ADVICE.get(state, "")) for name, state in states.items()], problems


def emulated_devices() -> list[Listing]:
    from hilbench.profile import load_profile

    return [
        Listing(EMULATED + name, "device", True, load_profile(name).description)
        for name in shipped.names("devices")
    ]


def connector(
    address: str,
    *,
    needs_root: bool = False,
    seed: int = 0,
    folder: Path | None = None,
    longest_wait_s: float = math.inf,
) -> Connect:
    """Connects on each call. `folder` is where `local` runs programs. `longest_wait_s` is for any answer."""
    if address.startswith(REPLAY):
        from hilbench.device.snapshot import replayed, snapshot_in

        snapshot = snapshot_in(Path(address.removeprefix(REPLAY)))
        return lambda: replayed(snapshot, address)
    if not address.startswith(EMULATED):
        return lambda: ShellTarget(_transport(address, folder, longest_wait_s), needs_root)
    from hilbench.emulator.device import EmulatedDevice
    from hilbench.emulator.target import EmulatedTarget

    device = EmulatedDevice.named(address.removeprefix(EMULATED))
    return lambda: EmulatedTarget(device, address, seed)


def _transport(address: str, folder: Path | None, longest_wait_s: float) -> Transport:
    if address == "local":
        return LocalTransport(folder, longest_wait_s)
    if address.startswith("ssh://"):
        return SshTransport(address, longest_wait_s)
    if address.startswith("hdc:"):
        return HdcTransport(address.removeprefix("hdc:"), longest_wait_s)
    # adbutils takes 0.2 s to import.
    from hilbench.transport.adb import AdbServer, AdbTransport

    if "://" not in address:
        return AdbTransport(address, AdbServer.default(), address, longest_wait_s)
    remote = re.fullmatch(r"adb://([^/:]+)(?::([0-9]{1,5}))?/(.+)", address)
    if not remote or int(remote[2] or 0) > 65535:
        raise InputError(f"'{address}' is no device address. Give {_FORMS}")
    return AdbTransport(remote[3], AdbServer(remote[1], int(remote[2] or 5037)), address, longest_wait_s)
