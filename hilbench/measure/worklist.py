"""Which device measures which case next. The devices' threads share one worklist."""

import itertools
import random
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from hilbench import experiments
from hilbench.errors import LinkError
from hilbench.measure.budget import AddedRounds
from hilbench.measure.case import CaseRun, stops_the_device
from hilbench.measure.session import DeviceSession
from hilbench.results.findings import finding
from hilbench.results.folder import RunFolder, id_on_device
from hilbench.results.records import CaseResult
from hilbench.results.rounds import KeptRounds


class Worklist:
    """`owners` maps an address to the name under which its cases are filed; devices that share have the same."""

    def __init__(self, owners: Mapping[str, str], earlier: Iterable[CaseResult] = ()) -> None:
        self.results = {case.id: case for case in earlier}
        self._owners = owners
        self._claims: dict[str, str] = {}
        self._begun: dict[str, CaseRun] = {}
        self._added: dict[str, AddedRounds] = {}  # by address; a budget outlasts a dropped link
        self._lock = threading.Lock()
        self._cancelled = threading.Event()

    def ids_for(self, session: DeviceSession) -> list[str]:
        """Of its cases, as the run folder knows them."""
        ids, owner = [plan.case.id for plan in session.plans], self._owners[session.address]
        return (
            [id_on_device(case_id, owner) for case_id in ids] if len(set(self._owners.values())) > 1 else ids
        )

    def is_finished(self, case_id: str) -> bool:
        return case_id in self.results and not stops_the_device(self.results[case_id])

    def has_work_for(self, session: DeviceSession) -> bool:
        return not (session.error or session.stopped or all(map(self.is_finished, self.ids_for(session))))

    def renew_claims(self, sessions: Sequence[DeviceSession], folder: RunFolder) -> None:
        """A case stays with the device that has finished rounds of it, if that is among these."""
        self._claims.clear()
        for session in sessions:
            for case_id in self.ids_for(session):
                first = KeptRounds(folder.case_folder(case_id)).first()
                if first and first.device.address == session.target.address:
                    self._claims[case_id] = session.address

    def cancel(self) -> None:
        self._cancelled.set()

    def work(self, session: DeviceSession, folder: RunFolder) -> None:
        """Measure until nothing is left for this device, and come back after a dropped link."""
        reconnects = 0
        while True:
            try:
                with session.working(folder, self._check_cancelled):
                    for case in self._measured_rounds(session):
                        reconnects = 0
                        case.check_cleanup()
                    return
            except LinkError as error:
                if not session.waits_after(error, reconnects):
                    raise
                reconnects += 1

    def cut_short(self) -> None:
        """Once no device works any more."""
        for case in self._begun.values():
            case.cut_short()

    def _measured_rounds(self, session: DeviceSession) -> Iterator[CaseRun]:
        """Gives a case each time that a round of it is on the disk. Only one that was cut short is made again."""
        added = self._added.setdefault(session.address, AddedRounds(session))
        cases = self._cases_of(session, added.wants_more if added.gate else None)
        shuffler = random.Random(session.scenario.header.seed)
        has_rounds = any(plan.case.settings.measure.rounds > 1 for plan in session.plans)
        for number in itertools.count(1):
            # Random order keeps heat from favouring whichever case comes first.
            order = shuffler.sample(cases, len(cases)) if has_rounds else cases
            is_all_done = True
            for case in order:
                if case.result or not self._claim(case.id, session.address):
                    continue
                is_all_done = False
                if number == 1:
                    self._take_up(case)
                if case.rounds_done >= number:
                    continue
                if reason := self._reason_to_skip(session, case, cases):
                    case.skip(finding("not-needed", reason))
                elif case.has_enough():
                    case.finish()
                else:
                    with added.budget.spending_on(case):
                        case.measure_round()
                yield self._noted(case)
                if session.stopped:
                    return
            if is_all_done:
                return

    def _cases_of(
        self, session: DeviceSession, wants_more: Callable[[CaseRun], bool] | None
    ) -> list[CaseRun]:
        planned = zip(session.plans, self.ids_for(session), strict=True)
        return [CaseRun(session, plan, case_id, wants_more) for plan, case_id in planned]

    def _take_up(self, case: CaseRun) -> None:
        case.take_up()
        self._begun[case.id] = case

    def _noted(self, case: CaseRun) -> CaseRun:
        """With its result on record, if it has just got one."""
        if result := case.result:
            self.results[case.id] = result
            case.session.stopped = case.session.stopped or stops_the_device(result)
            case.session.observer.case_finished(result)
        return case

    def _claim(self, case_id: str, address: str) -> bool:
        """All rounds of a case stay on the device that began it."""
        with self._lock:
            return not self.is_finished(case_id) and self._claims.setdefault(case_id, address) == address

    def _reason_to_skip(self, session: DeviceSession, case: CaseRun, cases: Sequence[CaseRun]) -> str | None:
        if not (experiment := session.scenario.header.experiment):
            return None
        earlier = [self.results[other.id] for other in cases if self.is_finished(other.id)]
        return experiments.reason_to_skip(experiment, earlier, case.plan.case.params)

    def _check_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise KeyboardInterrupt
