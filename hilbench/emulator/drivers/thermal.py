"""Thermal zones and cooling devices."""

import errno

from hilbench.emulator.domain import Domain
from hilbench.emulator.soc import Soc
from hilbench.emulator.tree import Node, Tree, fail, number
from hilbench.profile import Zone

THERMAL = "/sys/class/thermal"


def install(tree: Tree, soc: Soc) -> None:
    for index, zone in enumerate(soc.profile.thermal.zones):
        _install_zone(tree, soc, f"{THERMAL}/thermal_zone{index}", zone)
    cooled = dict.fromkeys(throttle.domain for throttle in soc.throttles if throttle.trip.by == "cooling")
    for index, domain in enumerate(cooled):
        _install_cooling(tree, soc, f"{THERMAL}/cooling_device{index}", domain)
    tree.add(
        f"{THERMAL}/cooling_device{len(cooled)}",
        {"type": "panel0-backlight", "cur_state": 3, "max_state": 255},
    )


def _install_zone(tree: Tree, soc: Soc, folder: str, zone: Zone) -> None:
    def read() -> object:
        if zone.follows:
            return (
                round(soc.celsius(zone.follows))
                if zone.whole_degrees
                else round(soc.celsius(zone.follows) * 10) * 100
            )
        if zone.reads is None:
            raise fail(errno.EINVAL)
        return zone.reads

    def force(text: str) -> None:
        soc.forced_c.pop(str(zone.follows), None)
        if number(text):
            soc.forced_c[str(zone.follows)] = number(text) / 1000

    hidden = "zones_need_root" in soc.profile.features
    tree.add(
        folder, {"type": Node(lambda: zone.type, root_only=hidden), "temp": Node(read, root_only=hidden)}
    )
    if zone.follows:
        tree.add(
            folder, {"emul_temp": Node(lambda: round(soc.forced_c.get(str(zone.follows), 0) * 1000), force)}
        )
    for index, trip in enumerate(trip for trip in soc.profile.thermal.trips if trip.follows == zone.follows):
        tree.add(
            folder, {f"trip_point_{index}_temp": round(trip.at * 1000), f"trip_point_{index}_type": "passive"}
        )


def _install_cooling(tree: Tree, soc: Soc, folder: str, domain: Domain) -> None:
    spec, hidden = domain.spec, "zones_need_root" in soc.profile.features
    name = (
        f"cpufreq-cpu{spec.cpus[0]}"
        if spec.cpus
        else "cdsp"
        if spec.driver == "none"
        else f"devfreq-{spec.name}"
    )
    nodes = {
        "type": Node(lambda: name, root_only=hidden),
        "cur_state": Node(lambda: domain.level_of(domain.thermal_cap), root_only=hidden),
        "max_state": Node(lambda: len(domain.steps) - 1),
    }
    tree.add(folder, nodes)
