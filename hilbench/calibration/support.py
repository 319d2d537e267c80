"""Which operators an accelerator takes, by the runtime's own account of where it put them.

Many are tried in one launch. Only a group that does not stay whole is split.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hilbench.calibration.operators import OPERATORS, side_by_side
from hilbench.calibration.prober import Prober
from hilbench.calibration.writers import Unwritable, graph_of
from hilbench.formats.graph.kinds import plain_name
from hilbench.results.records import CaseResult
from hilbench.results.samples import was_measured

_LARGEST_GROUP = 24


@dataclass(frozen=True)
class Support:
    """Operators by their names in the runtime's format: the `refused` fall back, and the `failing` end the launch.

    `plantable` are the keys of `OPERATORS` that fall back.
    """

    taken: list[str]
    refused: list[str]
    failing: list[str]
    plantable: list[str]


def survey_support(prober: Prober, precision: str) -> Support:
    ops = dict(_spellings(prober.subject.suffix, precision))
    own = {name: spelt - ops["conv"] - ops["dense"] or spelt for name, spelt in ops.items()}
    taken: set[str] = set()
    split: dict[str, CaseResult] = {}

    def try_out(names: Sequence[str]) -> None:
        case = prober.try_out({"probe": "operators", "of": " ".join(names)}, side_by_side(names), precision)
        if was_measured(case) and case.placement.fallback == "none":
            taken.update(*(ops[name] for name in names))
            return
        named = names if len(names) == 1 else [name for name in names if _named(case, own[name])]
        split.update(dict.fromkeys(named, case))
        others = [name for name in names if name not in named]
        middle = 0 if named else len(others) // 2  # where none is to blame, the group is halved
        for part in filter(None, [others[:middle], others[middle:]]):
            try_out(part)

    for first in range(0, len(ops), _LARGEST_GROUP):
        try_out(list(ops)[first : first + _LARGEST_GROUP])
    refused: set[str] = set()
    failing: set[str] = set()
    for name, case in split.items():
        suspects = ops[name] - taken
        blamed = _named(case, suspects) or (suspects if len(suspects) == 1 else set())
        (failing if case.finding("workload-failed") else refused).update(blamed)
    plantable = [name for name in ops if name in split and split[name].placement.fallback == "partial"]
    return Support(sorted(taken), sorted(refused), sorted(failing - refused), plantable)


def _spellings(suffix: str, precision: str) -> Iterator[tuple[str, set[str]]]:
    for name in OPERATORS:
        try:
            layers = graph_of(side_by_side([name]), suffix, precision).layers
        except Unwritable:
            continue
        yield name, {layer.op for layer in layers if layer.kind != "input"}


def _named(case: CaseResult, ops: set[str]) -> set[str]:
    """Those that the runtime says it left to the CPU."""
    left = set(map(plain_name, case.placement.unsupported))
    return {op for op in ops if plain_name(op) in left}
