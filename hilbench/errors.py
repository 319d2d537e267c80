"""Exit codes, and the errors that map to them."""

import re
import sys
from collections.abc import Iterable
from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    DEVICE = 3
    INCONCLUSIVE = 4
    UNEXPECTED = 70  # EX_SOFTWARE of sysexits.h
    INTERRUPTED = 130


_PRECEDENCE = (
    ExitCode.INTERRUPTED,
    ExitCode.UNEXPECTED,
    ExitCode.BAD_INPUT,
    ExitCode.FAILED,
    ExitCode.DEVICE,
    ExitCode.INCONCLUSIVE,
)


def worst(codes: Iterable[ExitCode]) -> ExitCode:
    """The code to exit with when several apply."""
    present = set(codes)
    return next((code for code in _PRECEDENCE if code in present), ExitCode.OK)


class HilbenchError(Exception):
    """A problem whose message is written for the user."""

    exit_code = ExitCode.FAILED


class InputError(HilbenchError):
    """A mistake in a file or an argument."""

    exit_code = ExitCode.BAD_INPUT


class MissingExtraError(InputError):
    def __init__(self, purpose: str, extra: str) -> None:
        super().__init__(f"{purpose} needs the '{extra}' extra. Install it with: {install_command(extra)}")


def install_command(extra: str) -> str:
    """It names the extra's packages, which works however hilbench itself was installed."""
    from importlib import metadata

    try:
        needs = [line.partition(";") for line in metadata.requires("hilbench") or ()]
    except metadata.PackageNotFoundError:
        needs = []
    packages = [package.strip() for package, _, marker in needs if re.search(rf"extra == .{extra}.$", marker)]
    return f"{sys.executable} -m pip install " + " ".join(f'"{name}"' for name in packages or [f".[{extra}]"])


class DeviceError(HilbenchError):
    """The device cannot do what was asked, and asking again will not help."""

    exit_code = ExitCode.DEVICE


class DeviceBusyError(DeviceError):
    """Another hilbench process holds the device."""


class LinkError(DeviceError):
    """The connection failed, dropped or timed out; a later attempt may work."""
