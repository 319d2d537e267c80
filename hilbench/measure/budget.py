"""Rounds beyond the plan, and the device time that they may take."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from hilbench.comparison.estimates import MIN_ROUNDS
from hilbench.measure.case import CaseRun
from hilbench.measure.session import DeviceSession
from hilbench.results.folder import Run
from hilbench.results.labels import case_label
from hilbench.scenario.settings import MAX_ROUNDS


@dataclass
class Budget:
    """It goes by the device's clock, so an emulated device spends it as a real one would."""

    seconds: float
    spent_s: float = 0.0

    @property
    def is_spent(self) -> bool:
        return self.spent_s >= self.seconds

    @contextlib.contextmanager
    def spending_on(self, case: CaseRun) -> Iterator[None]:
        """For the case's next round. A planned one is free."""
        target = case.session.target
        began_ns = target.now_ns() if case.has_planned_rounds else None
        yield
        if began_ns is not None:
            self.spent_s += (target.now_ns() - began_ns) / 1e9


class AddedRounds:
    """One device's further rounds for the cases that a gate cannot decide. Without a gate there are none."""

    def __init__(self, session: DeviceSession) -> None:
        gate = session.options.gate
        self.gate = gate if gate and gate.budget_s > 0 and not session.scenario.header.experiment else None
        self._session, self.budget = session, Budget(gate.budget_s if gate else 0.0)
        self._wanted: dict[str, int] = {}

    def wants_more(self, case: CaseRun) -> bool:
        """Fewer rounds than are resampled were asked for on purpose, and are left as they are."""
        if not self.gate or self.budget.is_spent or case.rounds_done < MIN_ROUNDS:
            return False
        if case.id not in self._wanted:
            folder, result = self._session.folder, case.so_far()
            wanted = self.gate.rounds_wanted(Run(folder.path, folder.read_manifest(), [result]))
            self._wanted[case.id] = wanted = min(wanted, MAX_ROUNDS)
            if wanted > case.rounds_done:
                self._session.observer.notice(
                    f"{case_label(result.name, result.params)}: undecided after {case.rounds_done} rounds; "
                    f"going on to {wanted}, if the budget lasts."
                )
        return case.rounds_done < self._wanted[case.id]
