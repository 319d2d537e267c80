"""Which probe to time next: of a few drawn from one family, the one that tells most for the time that it takes."""

import contextlib
import math
import random
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from hilbench.calibration.probes import FAMILIES
from hilbench.calibration.timing import TimedProbe
from hilbench.calibration.writers import Unwritable
from hilbench.calibration.writers.base import DYNAMIC_INT8
from hilbench.model.fitting.measurement import Measurement
from hilbench.vocabulary import ELEMENT_BYTES

# Of the probes. Only networks of tokens are quantised dynamically.
PRECISION_SHARES = {"fp32": 64, "int8": 18, "fp16": 12, DYNAMIC_INT8: 18}

_CANDIDATES = 4
_MAX_DRAWS = 40
_MIN_CALL_MS, _MAX_CALL_MS = 0.1, 150.0  # a shorter call shows little but the cost of calling
_MAX_WEIGHT_BYTES = 24 << 20
_LAUNCH_MS = 400.0  # what any probe costs, roughly
_PUSHED_BYTES_PER_MS = 30e3
_NOISE = 0.07
_RELEVANT_MS = 8.0  # tiny kernels are the hardest to predict, but networks spend little time in them
_MIN_CALLS, _MAX_CALLS = 4, 100
# An accelerator's launch is slow anyway, and its governor needs longer to raise the clock.
_TIMED_MS = {"cpu": 50.0, "gpu": 300.0, "npu": 300.0}

Outlook = Callable[[Measurement], tuple[float, float]]


class ProbeChoice(NamedTuple):
    worth: float
    probe: TimedProbe
    unmeasured: Measurement
    calls: int


def calls_for(unit: str, predicted_ms: float) -> int:
    return min(max(round(_TIMED_MS[unit] / predicted_ms), _MIN_CALLS), _MAX_CALLS)


class Chooser:
    """The draws depend on `number` alone, so that a calibration that is resumed does not repeat its probes."""

    def __init__(self, describe: Callable[[TimedProbe], Measurement], precisions: Collection[str]) -> None:
        self._describe, self._precisions = describe, precisions

    def choose(self, number: int, outlook: Outlook) -> ProbeChoice | None:
        dice = random.Random(number)
        [family] = dice.choices(list(FAMILIES), [each.share for each in FAMILIES.values()])
        precisions = [
            name for name in self._precisions if FAMILIES[family].has_tokens or name != DYNAMIC_INT8
        ]
        [precision] = dice.choices(precisions, [PRECISION_SHARES[name] for name in precisions])
        probes = (TimedProbe(family, number * _MAX_DRAWS + draw, precision) for draw in range(_MAX_DRAWS))
        # The whole networks also measure the error, so they must not be picked for being hard.
        wanted = 1 if FAMILIES[family].is_network else _CANDIDATES
        rivals = [each for _, each in zip(range(wanted), self._weighed(probes, outlook), strict=False)]
        return max(rivals, key=lambda each: each.worth, default=None)

    def _weighed(self, probes: Iterator[TimedProbe], outlook: Outlook) -> Iterator[ProbeChoice]:
        for probe in probes:
            with contextlib.suppress(ValueError, Unwritable):
                size = probe.net.weight_elements * ELEMENT_BYTES["fp32"]
                if size > _MAX_WEIGHT_BYTES:
                    continue
                unmeasured = self._describe(probe)
                predicted_ms, variance = outlook(unmeasured)
                if _MIN_CALL_MS <= predicted_ms <= _MAX_CALL_MS:
                    calls = calls_for(unmeasured.unit, predicted_ms)
                    cost_ms = _LAUNCH_MS + size / _PUSHED_BYTES_PER_MS + 1.5 * calls * predicted_ms
                    information = math.log1p(max(variance, 0) / _NOISE**2)
                    relevance = math.sqrt(min(predicted_ms / _RELEVANT_MS, 1))
                    yield ProbeChoice(information * relevance / cost_ms, probe, unmeasured, calls)
