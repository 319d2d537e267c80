"""Two scenarios as the sides A and B of one, so that one run measures both."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hilbench.errors import InputError
from hilbench.inputs.document import Document
from hilbench.results.labels import case_label, listed
from hilbench.scenario.load import Case, Scenario, StepsOf, case_id

SIDE = "side"  # the parameter that tells them apart


@dataclass(frozen=True, kw_only=True)
class TwoScenarios(Scenario):
    a: Scenario
    b: Scenario

    def cases(self, steps_of: StepsOf | None = None) -> list[Case]:
        """Each of A is followed by its partner in B."""
        pairs = _partners(self.a.cases(steps_of), self.b.cases(steps_of))
        return [_on_side(case, side) for pair in pairs for side, case in zip("AB", pair, strict=True)]


def two_scenarios(a: Scenario, b: Scenario) -> TwoScenarios:
    """Every mistake that shows without a device is raised here."""
    for scenario in (a, b):
        if scenario.header.experiment:
            raise scenario.document.error(
                ("experiment",), "`ab` measures no experiment. Use `run --baseline`"
            )
        if any(case.settings.streams for case in scenario.cases()):
            raise scenario.document.error(("streams",), "`ab` needs rounds, which `streams` cannot have")
    # What only B says of the device is looked for beside B.
    placed = b if (b.header.device or b.header.profile) and not (a.header.device or a.header.profile) else a
    document = Document(
        {"A": a.document.data, "B": b.document.data}, a.document.source, placed.document.folder
    )
    header = placed.header.model_copy(update={"name": f"{b.name} against {a.name}", "seed": a.header.seed})
    both = TwoScenarios(document, header, (*a.extra, *b.extra), a=a, b=b)
    both.cases()
    return both


def _partners(of_a: Sequence[Case], of_b: Sequence[Case]) -> Iterator[tuple[Case, Case]]:
    if len(of_a) == len(of_b) == 1:
        yield of_a[0], of_b[0]
        return
    a, b = ({_pairing_key(case): case for case in cases} for cases in (of_a, of_b))
    for own, other in ((a, b), (b, a)):
        if alone := [case for key, case in own.items() if key not in other]:
            raise InputError(
                f"A and B must have the same cases, or one each, but only {alone[0].document.source} has "
                f"{listed([case_label(case.name, case.params) for case in alone])}"
            )
    # Spelt as in A, so that they can be told for partners later.
    yield from ((case, replace(b[key], params=case.params)) for key, case in a.items())


def _pairing_key(case: Case) -> frozenset[tuple[str, str]]:
    return frozenset((key.lower(), str(value)) for key, value in case.params.items())


def _on_side(case: Case, side: str) -> Case:
    params = {SIDE: side, **case.params}
    # A launch is one round's share of the case. How many there will be, the pairs decide.
    measure = case.settings.measure
    iterations, duration = measure.iterations, measure.duration
    one_round = {
        "rounds": 1,
        "iterations": iterations and iterations // measure.rounds,
        "duration": duration and duration / measure.rounds,
    }
    # Heat cancels within a pair, and a phone on a cable may never cool, so it is waited for only on request.
    conditions = case.settings.conditions
    if not conditions.model_fields_set & {"max_skin", "cool_timeout", "ambient"}:
        conditions = conditions.model_copy(update={"max_skin": None})
    settings = case.settings.model_copy(
        update={"measure": measure.model_copy(update=one_round), "conditions": conditions}
    )
    return replace(case, id=case_id(case.name, params), params=params, settings=settings)
