"""What a runtime does with a graph on one unit, which must be known before any time can be explained."""

from dataclasses import dataclass

from hilbench.calibration.choosing import PRECISION_SHARES
from hilbench.calibration.fusions import survey_fusions
from hilbench.calibration.operators import side_by_side
from hilbench.calibration.prober import Prober, objection
from hilbench.calibration.support import Support, survey_support
from hilbench.calibration.writers.base import DYNAMIC_INT8
from hilbench.errors import DeviceError, InputError
from hilbench.results.records import CaseResult
from hilbench.results.samples import was_measured


class NothingRanError(DeviceError):
    """The device lacks the backend."""


@dataclass(frozen=True)
class Survey:
    """`first` is the first probe that ran on the unit, in the first of `precisions`. None is for what was not seen."""

    first: CaseResult
    precisions: list[str]
    refused_precisions: dict[str, str]  # with the reasons
    support: Support | None
    fusions: tuple[str, ...] | None

    @property
    def simulator(self) -> str | None:
        """What stood in for the accelerator. It places operators truly, and its times mean nothing."""
        found = (item.evidence["simulator"] for item in self.first.findings if item.code == "simulated")
        return next(found, None)


def survey(prober: Prober) -> Survey:
    ran: dict[str, CaseResult] = {}
    refused: dict[str, str] = {}
    for precision in PRECISION_SHARES:
        try:
            ran[precision] = _tried(prober, precision)
        except InputError as error:
            refused[precision] = str(error).rpartition("precision: ")[2]
    if not ran:
        raise NothingRanError(f"no probe ran on the {prober.subject.unit}: {refused['fp32']}")
    precision, first = next(iter(ran.items()))
    tells_placement = prober.subject.unit != "cpu" and first.placement.fallback != "unknown"
    return Survey(
        first,
        list(ran),
        refused,
        survey_support(prober, precision) if tells_placement else None,
        survey_fusions(prober) if precision == "fp32" else None,
    )


def _tried(prober: Prober, precision: str) -> CaseResult:
    """Raises InputError if the format, the runtime or the unit does not have the precision."""
    net = side_by_side(["dense" if precision == DYNAMIC_INT8 else "conv"])
    case = prober.try_out({"probe": "precision", "precision": precision}, net, precision)
    if not was_measured(case):
        raise InputError(objection(case))
    return case
