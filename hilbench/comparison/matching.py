"""Which case of one run is which of another. Ids and model hashes play no part."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from hilbench.results.records import CaseResult


def params_key(case: CaseResult) -> Hashable:
    return frozenset({key.lower(): str(value) for key, value in case.params.items()}.items())


def _on_such_a_device(case: CaseResult) -> Hashable:
    """A lab hands out any one of its identical phones."""
    device = case.device
    kind = (device.model, device.soc) if device.model or device.soc else device.address
    return case.name, params_key(case), kind, device.emulated


def match(
    baseline: Sequence[CaseResult],
    candidate: Sequence[CaseResult],
    across_emulation: bool = False,
    by_params: bool = False,
) -> list[tuple[CaseResult, CaseResult]]:
    """Pairs in the candidate's order. The strictest match is tried first, and no case is used twice."""
    keys: list[Callable[[CaseResult], Hashable]] = [
        lambda case: (_on_such_a_device(case), case.device.address),
        lambda case: (case.name, params_key(case), case.device.address, case.device.emulated),
        _on_such_a_device,
    ]
    if across_emulation:
        keys.append(lambda case: (case.name, params_key(case)))
    if by_params:
        keys.append(lambda case: (params_key(case), across_emulation or case.device.emulated))
    partners: dict[str, CaseResult] = {}
    for key in keys:
        if len(partners) == len(candidate):
            break
        taken = {id(case) for case in partners.values()}  # a history's cases come from several runs
        free = defaultdict(list)
        for case in baseline:
            if id(case) not in taken:
                free[key(case)].append(case)
        for case in candidate:
            if case.id not in partners and free[key(case)]:
                partners[case.id] = free[key(case)].pop(0)
    return [(partners[case.id], case) for case in candidate if case.id in partners]
