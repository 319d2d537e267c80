"""States in which a device cannot be measured, and what to do about each."""

from pathlib import Path

ADVICE = {
    "unauthorized": "Unlock the device and accept the debugging prompt.",
    "offline": "Replug the cable, or run `adb reconnect offline`.",
    "no permissions": "Add a udev rule for the device, and join the plugdev group.",
    "authorizing": "Wait a moment.",
    "connecting": "Wait a moment.",
    "recovery": "Run `adb reboot` to start Android.",
    "sideload": "Let the update finish, then reboot.",
    "bootloader": "Run `fastboot reboot` to start Android.",
    "fastboot": "Run `fastboot reboot` to start Android.",
    "edl": "It is in Qualcomm's emergency download mode. Hold the power key for 20 s; if it comes back in "
    "this mode, it needs its vendor's flashing tool. hilbench never flashes.",
}

USB_DEVICES = Path("/sys/bus/usb/devices")

_EDL_ID = ["05c6", "9008"]
_FASTBOOT_INTERFACE = ["ff", "42", "03"]


def usb_states(root: Path = USB_DEVICES) -> dict[str, str]:
    """Devices that adb cannot see, by serial or port. Only Linux hosts show them."""

    def read(folder: Path, *names: str) -> list[str]:
        try:
            return [(folder / name).read_text(errors="replace").strip() for name in names]
        except OSError:
            return []

    states = {}
    for device in sorted(root.glob("*")):
        name = "".join(read(device, "serial")) or f"usb:{device.name}"
        interfaces = [
            read(interface, "bInterfaceClass", "bInterfaceSubClass", "bInterfaceProtocol")
            for interface in device.glob("*:*")
        ]
        if read(device, "idVendor", "idProduct") == _EDL_ID:
            states[name] = "edl"
        elif _FASTBOOT_INTERFACE in interfaces:
            states[name] = "fastboot"
    return states
