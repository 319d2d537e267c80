"""Mali and Xclipse GPUs under Google's, Samsung's and MediaTek's own controls. All count in kHz."""

import errno

from hilbench.emulator.domain import USER, Domain
from hilbench.emulator.soc import Soc
from hilbench.emulator.tree import Node, Tree, Writer, fail, number, spaced


def _exact_step(domain: Domain, requests: dict[str, int], refusal: int, zero_releases: bool) -> Writer:
    def write(text: str) -> None:
        if zero_releases and number(text) == 0:
            requests.pop(USER, None)
        elif number(text) * 1000 in domain.steps:
            requests[USER] = number(text) * 1000
        else:
            raise fail(refusal)
        domain.settle()

    return write


def install_pixel(tree: Tree, soc: Soc, domain: Domain) -> None:
    def request(requests: dict[str, int], default: int) -> Node:
        return Node(
            lambda: requests.get(USER, default) // 1000, _exact_step(domain, requests, errno.EINVAL, False)
        )

    # The table lists a step below the usable range.
    unusable = domain.steps[0] * 3 // 4000
    tree.add(
        f"/sys/devices/platform/{domain.spec.node}",
        {
            "available_frequencies": spaced([*(step // 1000 for step in domain.steps[::-1]), unusable]),
            "min_freq": domain.steps[0] // 1000,
            "max_freq": domain.steps[-1] // 1000,
            "cur_freq": lambda: domain.freq_hz // 1000,
            "utilization": lambda: round(100 * domain.activity),
            "scaling_min_freq": request(domain.floors, domain.steps[0]),
            "scaling_max_freq": request(domain.ceilings, domain.steps[-1]),
        },
    )


def install_exynos(tree: Tree, soc: Soc, domain: Domain) -> None:
    _install_samsung_nodes(tree, domain, errno.ENOENT, zero_releases=True)


def install_xclipse(tree: Tree, soc: Soc, domain: Domain) -> None:
    """Its limits take any number, and show the request."""

    def request(requests: dict[str, int], default: int) -> Node:
        def write(text: str) -> None:
            requests[USER] = number(text) * 1000
            domain.settle()

        return Node(lambda: requests.get(USER, default * 1000) // 1000, write)

    install_exynos(tree, soc, domain)
    nodes = {
        "gpu_model": Node(lambda: "Samsung Xclipse 940"),
        "gpu_clock": Node(lambda: domain.freq_hz // 1000 if domain.activity else 0),
        "gpu_min_clock": request(domain.floors, 0),
        "gpu_max_clock": request(domain.ceilings, (1 << 31) - 1),
    }
    tree.add("/sys/kernel/gpu", nodes)


def _install_samsung_nodes(tree: Tree, domain: Domain, refusal: int, zero_releases: bool) -> None:
    tree.add(
        "/sys/kernel/gpu",
        {
            "gpu_freq_table": spaced(step // 1000 for step in domain.steps),
            "gpu_clock": lambda: domain.freq_hz // 1000,
            "gpu_busy": lambda: f"{round(100 * domain.activity):3}%",
            "gpu_min_clock": Node(
                lambda: domain.low // 1000, _exact_step(domain, domain.floors, refusal, zero_releases)
            ),
            "gpu_max_clock": Node(
                lambda: domain.high // 1000, _exact_step(domain, domain.ceilings, refusal, zero_releases)
            ),
        },
    )


def _install_ged(tree: Tree, soc: Soc, domain: Domain) -> None:
    if "ged_ski" in soc.profile.features:
        _install_samsung_nodes(tree, domain, errno.EINVAL, zero_releases=False)
    tree.add(
        "/sys/kernel/ged/hal",
        {
            "current_freqency": lambda: f"{domain.level_of(domain.freq_hz)} {domain.freq_hz // 1000}",
            "gpu_utilization": lambda: (
                f"{round(100 * domain.activity)} 0 {100 - round(100 * domain.activity)}"
            ),
        },
    )


def install_gpufreq_v1(tree: Tree, soc: Soc, domain: Domain) -> None:
    def fix(text: str) -> None:
        if number(text) == 0 or number(text) * 1000 in domain.steps:
            domain.fixed = number(text) * 1000 or None

    table = "\n".join(
        f"[{at}] freq = {step // 1000}, volt = 70000" for at, step in enumerate(domain.steps[::-1])
    )
    nodes = {
        "gpufreq_opp_dump": Node(lambda: table, root_only=True),
        "gpufreq_opp_freq": Node(
            lambda: f"Keeping OPP is {'enabled' if domain.fixed else 'disabled'}", fix, True
        ),
    }
    tree.add("/proc/gpufreq", nodes)
    _install_ged(tree, soc, domain)


def install_gpufreq_v2(tree: Tree, soc: Soc, domain: Domain) -> None:
    opps = sorted(domain.table, reverse=True)

    def fix(text: str) -> None:
        if -1 <= number(text) < len(opps):
            domain.fixed = None if number(text) < 0 else opps[number(text)]

    def read_fix() -> str:
        # Unlocked, it still shows index 0.
        return f"[GPUFREQ-DEBUG] fix OPP index: {opps.index(domain.fixed) if domain.fixed else 0}"

    table = "\n".join(
        f"[{at:02}] freq: {step // 1000:7}, volt: 70000, vsram: 75000" for at, step in enumerate(opps)
    )
    nodes = {
        "gpu_working_opp_table": Node(lambda: table, root_only=True),
        "fix_target_opp_index": Node(read_fix, fix, root_only=True),
    }
    tree.add("/proc/gpufreqv2", nodes)
    _install_ged(tree, soc, domain)
