"""Everything on an emulated device that hilbench could change."""

from hilbench.emulator.domain import NO_CEILING, USER


def state_of(device):
    """The requests themselves, not what the nodes show: a thermal cap must not hide a difference."""
    soc = device.soc
    clocks = {
        name: (
            domain.step_at_least(domain.floors.get(USER, 0)),
            domain.step_at_most(domain.ceilings.get(USER, NO_CEILING)),
            domain.governor,
            domain.fixed,
            domain.governor == "userspace" and domain.spec.kind == "cpu" and domain.wanted,
        )
        for name, domain in soc.domains.items()
    }
    switches = [path for path in device.tree.nodes if path.endswith(("/disable", "/sched_energy_aware"))]
    return {
        "clocks": clocks,
        "nodes": {path: device.tree.read(path) for path in switches},
        "services": dict(soc.system.services),
        "wake locks": set(soc.system.wake_locks),
        "dma latency": soc.system.dma_latency_us,
        "settings": dict(device.android.settings),
        "switches": dict(device.android.switches),
    }
