"""How a run tells its caller what it is doing."""

from pathlib import Path

from hilbench.results.records import CaseResult
from hilbench.scenario.load import Case


class Observer:
    """Ignores everything; override what you need."""

    def run_started(self, folder: Path, cases: int, already_finished: int) -> None: ...

    def case_started(self, case: Case) -> None: ...

    def progress(self, activity: str, share_done: float) -> None: ...

    def case_finished(self, result: CaseResult) -> None: ...

    def notice(self, message: str) -> None: ...
