"""What the user could do to see or control more of a device."""

from collections.abc import Iterator

from hilbench.device import throttling
from hilbench.device.hardware import Hardware
from hilbench.device.qos import obstacles
from hilbench.device.services import service_names
from hilbench.device.target import Target
from hilbench.device.vitals import Vitals


def advice(target: Target, hardware: Hardware, vitals: Vitals) -> list[str]:
    by_access = _with_root(hardware) if target.access.can_be_root else _without_root(target, hardware)
    return [*by_access, *_to_see_more(hardware, vitals)]


def _without_root(target: Target, hardware: Hardware) -> Iterator[str]:
    if not target.android:
        yield "To lock clocks, log in as root, or let this user run `sudo` without a password."
        return
    yield (
        "To lock clocks and read every sensor, use a userdebug build, or root the phone and allow `su` for the "
        "shell."
    )
    fixed = "" if "fixed_performance" in obstacles(hardware, android=True) else ", fixed_performance: true"
    cpus = "cpus: big, " if any(clock.cpus for clock in hardware.clocks) else ""
    yield f"For steadier times without root, try `qos: {{{cpus}nice: -10{fixed}}}` and `measure.rounds`."
    if not any(probe.name == "gpu.freq_hz" for probe in hardware.probes()):
        yield "To see the GPU's frequency, try `trace: true`: Android's tracing needs no root."


def _with_root(hardware: Hardware) -> Iterator[str]:
    known = service_names(["known"], hardware.properties)
    if running := [name for name in known if hardware.properties[f"init.svc.{name}"] == "running"]:
        yield f"To keep {' and '.join(running)} from undoing a lock, set `qos: {{stop_services: true}}`."
    if unseen := [kind for kind in ("gpu", "ddr") if all(clock.kind != kind for clock in hardware.clocks)]:
        yield f"If the kernel has a clock for {' or '.join(unseen)}, name it under `nodes` in a `--profile`."


def _to_see_more(hardware: Hardware, vitals: Vitals) -> Iterator[str]:
    if vitals.battery.plugged:
        yield "To measure the battery's drain, or to turn battery saver on, unplug the device and connect over Wi-Fi."
    is_raspberry_pi = "raspberry pi" in (hardware.identity.model or "").lower()
    if is_raspberry_pi and not (hardware.has_vcgencmd or throttling.firmware_node(hardware.nodes)):
        yield "To see the firmware throttle, install `vcgencmd` and add this user to the group `video`."
    others = [sensor.name for sensor in hardware.sensors if sensor.role == "other"]
    if others and not (vitals.hottest("skin") or vitals.hottest("battery")):
        yield (
            "To wait for the device to cool, name its skin sensor in a `--profile`, as in "
            f"`nodes: {{sensors: {{{others[0]}: skin}}}}`."
        )
