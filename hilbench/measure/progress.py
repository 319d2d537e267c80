"""How a run tells its caller what it is doing."""

from pathlib import Path

from hilbench.comparison import Comparison
from hilbench.comparison.change import FigureChange
from hilbench.results.records import CaseResult
from hilbench.scenario.load import Case


class Observer:
    """Ignores everything; override what you need. With several devices, each calls from a thread of its own."""

    can_ask = False  # whether `ask` reaches a person

    def run_started(self, folder: Path, cases: int, already_finished: int) -> None: ...

    def progress(self, address: str, case: Case, activity: str, share_done: float) -> None: ...

    def case_finished(self, result: CaseResult) -> None: ...

    def compared(self, comparison: Comparison) -> None:
        """With a baseline, or in `ab`, once the run has ended."""

    def pair_measured(self, case: Case, pairs: int, so_far: FigureChange, share_of_budget: float) -> None:
        """In `ab`. `case` is of the side B, and `so_far` the change in its deciding figure."""

    def notice(self, message: str) -> None: ...

    def downloading(self, name: str, done_bytes: int, total_bytes: int | None) -> None: ...

    def confirm(self, question: str) -> bool:
        """A person's yes or no."""
        return False

    def ask(self, request: str) -> None:
        """Return once a person has done what is asked."""
