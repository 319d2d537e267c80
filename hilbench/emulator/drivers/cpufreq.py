"""cpufreq policies. From Linux 5.4 a limit is a request that takes effect later."""

import errno
from collections.abc import Callable
from dataclasses import replace

from hilbench.emulator.domain import NO_CEILING, USER, Domain
from hilbench.emulator.soc import Soc
from hilbench.emulator.tree import Node, Tree, fail, number, spaced, stored

CPU = "/sys/devices/system/cpu"


def governor_node(domain: Domain) -> Node:
    def write(name: str) -> None:
        if name not in domain.spec.governors or len(domain.spec.governors) == 1:
            raise fail(errno.EINVAL)
        if name != domain.governor:
            domain.governor, domain.wanted = name, domain.freq_hz
            domain.follows_limits = domain.spec.driver == "devfreq"

    return Node(lambda: domain.governor, write)


def request_limits(
    soc: Soc, domain: Domain, has_qos: bool, floor: int | None = None, ceiling: int | None = None
) -> None:
    floor = domain.floors.get(USER, 0) if floor is None else floor
    ceiling = domain.ceilings.get(USER, NO_CEILING) if ceiling is None else ceiling
    if floor > ceiling and not has_qos:
        raise fail(errno.EINVAL)
    domain.floors[USER], domain.ceilings[USER] = floor, ceiling
    if has_qos and domain.spec.driver == "cpufreq":  # devfreq acts during the write
        soc.settle_later(domain)
    else:
        domain.settle()


def install(tree: Tree, soc: Soc, domain: Domain) -> None:
    spec, has_qos = domain.spec, soc.profile.kernel_version >= (5, 4)

    def set_speed(text: str) -> None:
        if domain.governor != "userspace":
            raise fail(errno.EINVAL)
        domain.wanted = domain.step_at_least(number(text) * 1000)

    nodes = {
        "related_cpus": Node(lambda: " ".join(map(str, spec.cpus))),
        "affected_cpus": Node(lambda: " ".join(map(str, spec.cpus))),
        "cpuinfo_min_freq": Node(lambda: domain.steps[0] // 1000),
        "cpuinfo_max_freq": Node(lambda: domain.steps[-1] // 1000),
        "cpuinfo_cur_freq": Node(lambda: domain.freq_hz // 1000, root_only=True),
        "scaling_cur_freq": Node(lambda: domain.freq_hz // 1000),
        "scaling_available_frequencies": Node(lambda: spaced(step // 1000 for step in domain.table)),
        "scaling_available_governors": Node(lambda: spaced(spec.governors)),
        "scaling_governor": replace(governor_node(domain), root_only=not soc.profile.root),
        "scaling_min_freq": Node(
            lambda: domain.low // 1000,
            lambda text: request_limits(soc, domain, has_qos, floor=number(text) * 1000),
        ),
        "scaling_max_freq": Node(
            lambda: domain.high // 1000,
            lambda text: request_limits(soc, domain, has_qos, ceiling=number(text) * 1000),
        ),
        "scaling_setspeed": Node(
            lambda: domain.wanted // 1000 if domain.governor == "userspace" else "<unsupported>", set_speed
        ),
    }
    if domain.boost:
        nodes["scaling_boost_frequencies"] = Node(lambda: spaced(step // 1000 for step in domain.boost))
        tree.add(f"{CPU}/cpufreq", {"boost": 1})
    folder = f"{CPU}/cpufreq/{spec.node or f'policy{spec.cpus[0]}'}"
    tree.add(folder, {name: _unless_offline(node, soc, domain) for name, node in nodes.items()})
    for cpu in spec.cpus:
        tree.add(
            f"{CPU}/cpu{cpu}/cpuidle", {f"state{state}/disable": stored("0", "[01]") for state in (0, 1)}
        )
    if "lmh" in soc.profile.features:
        limit = {"dcvsh_freq_limit": lambda: min(domain.hardware_cap // 1000, (1 << 32) - 1)}
        tree.add(f"{CPU}/cpu{spec.cpus[0]}", limit)


def _unless_offline(node: Node, soc: Soc, domain: Domain) -> Node:
    def guarded(action: Callable[..., object], error: int) -> Callable[..., None]:
        def act(*arguments: str) -> object:
            if not domain.online:
                raise fail(error)
            return action(*arguments)

        return act  # type: ignore[return-value]

    if soc.profile.kernel_version < (5, 19):
        return replace(node, write=node.write and guarded(node.write, errno.EINVAL))
    read, write = guarded(node.read, errno.EBUSY), node.write and guarded(node.write, errno.EBUSY)
    return replace(node, read=read, write=write)


def install_ppm(tree: Tree, soc: Soc) -> None:
    clusters = [domain for domain in soc.domains.values() if domain.spec.driver == "cpufreq"]

    def read() -> str:
        indexes = [-1 if cluster.fixed is None else cluster.level_of(cluster.fixed) for cluster in clusters]
        return "\n".join(f"cluster {at} fix freq idx = {index}" for at, index in enumerate(indexes))

    def write(text: str) -> None:
        # A wrong count or index still reports success.
        words = text.split()
        if len(words) == len(clusters) and all(word.lstrip("-").isdecimal() for word in words):
            for cluster, index in zip(clusters, map(int, words), strict=True):
                if -1 <= index < len(cluster.steps):
                    cluster.fixed = None if index < 0 else cluster.level(index)

    tree.add("/proc/ppm", {"enabled": "ppm is enabled", "policy/ut_fix_freq_idx": Node(read, write)})
