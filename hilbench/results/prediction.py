"""A case's `prediction`, as it is stored."""

from typing import NotRequired

from typing_extensions import TypedDict  # pydantic takes typing's own only from Python 3.12

from hilbench.results.settings import keeps_other_keys


@keeps_other_keys
class BestPlan(TypedDict):
    policy: str
    latency_ms: float
    gain: float  # as a share of the predicted time
    operators: dict[str, int]
    label: str


@keeps_other_keys
class PredictedLayer(TypedDict):
    name: str
    op: str
    unit: str
    bound: str
    start_ms: float
    predicted_ms: float
    handoff_ms: float
    measured_ms: float | None
    ratio: float | None


@keeps_other_keys
class PredictedTokens(TypedDict):
    prompt_tokens: int
    generated_tokens: int
    first_ms: float
    next_ms: float  # the mean
    prefill_per_s: float
    decode_per_s: float
    prefill_bound: str
    decode_bound: str
    first_ratio: float | None  # the measured median over the predicted one
    next_ratio: float | None


@keeps_other_keys
class Prediction(TypedDict):
    latency_ms: float
    ratio: float | None  # measured over predicted
    label: str
    policy: str
    precision: str
    nearest_policy: str | None
    best: BestPlan
    policies_ms: dict[str, float]
    segments: int
    handoff_ms: float
    layers: list[PredictedLayer]
    # The time that the arithmetic takes at each unit's peak, at the measured clocks, over the measured time.
    peak_share: NotRequired[float | None]
    interval_ms: NotRequired[tuple[float, float] | None]  # nine in ten P50s should lie within it
    error_pct: NotRequired[float | None]  # the profile's median error on networks that it was not fitted to
    outside: NotRequired[list[str]]  # what the calibration has not seen
    fitted_to_this_case: NotRequired[bool]  # if so, the ratio says nothing of the model's accuracy
    # Of a case that generates, whose `latency_ms` and `layers` are then those of a whole request.
    tokens: NotRequired[PredictedTokens]
