"""`runtime: litert`."""

from weakref import WeakKeyDictionary

from hilbench.device.site import Site
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.workloads import placing
from hilbench.workloads.base import Execute, Outcome, Pace, Transcript
from hilbench.workloads.litert.native import NativeLiteRt
from hilbench.workloads.litert.package import LiteRtPackage
from hilbench.workloads.runner.either import EitherRunner

_LAST_PLACEMENT: WeakKeyDictionary[Site, Placement] = WeakKeyDictionary()


class LiteRt(EitherRunner):
    python, native = LiteRtPackage(), NativeLiteRt()

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        outcome = super().read(workload, pace, transcript, site)
        _LAST_PLACEMENT[site] = outcome.placement
        return outcome

    def locate(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Placement | None:
        """Only if the timed launch did not tell, since compiling for an NPU again can take minutes."""
        timed = _LAST_PLACEMENT.get(site, Placement())
        found = super().locate(workload, pace, site, execute) if timed.fallback == "unknown" else None
        return found and placing.combined(found, timed)
