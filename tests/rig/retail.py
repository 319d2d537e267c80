"""Rig phones as they are sold: the shell is uid 2000, there is no `su`, and FIFOs and most nodes are denied."""

from pathlib import Path

from hilbench.emulator.device import EmulatedDevice

RETAIL = ("retail-qualcomm", "retail-pixel", "retail-mediatek")

_ASKS_THE_EMULATOR = Path(__file__).parent / "bin/android-command"


def as_shipped(make_phone, profile, **options):
    """A rig phone with root only if its profile has it, and with the commands of its kind of device."""
    device = profile if isinstance(profile, EmulatedDevice) else EmulatedDevice.named(profile)
    phone = make_phone(device, root="adbd" if device.profile.root else None, **options)
    for name in ("lshal", "setprop") if device.profile.properties else ("vcgencmd",):
        phone.install(name, _ASKS_THE_EMULATOR.read_text())
    return phone
