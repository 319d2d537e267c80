"""The clocks while a decoder generates. A governor may keep the memory's low through each prompt."""

from collections.abc import Sequence

import numpy as np

from hilbench.analysis.model_inputs import clock_shares
from hilbench.device.clocks.clock import Clock
from hilbench.results.records import CaseResult
from hilbench.results.telemetry import Telemetry
from hilbench.results.tokens import TokenTimes

_FEWEST_READINGS = 3


def with_decode_clocks(
    case: CaseResult, tokens: TokenTimes, telemetry: Telemetry, clocks: Sequence[Clock]
) -> CaseResult:
    """`telemetry` counts its time from the start of the first request."""
    read_ns = tokens.start_ns[0] + telemetry.time_s * 1e9
    token = np.maximum(np.searchsorted(tokens.start_ns, read_ns, side="right") - 1, 0)
    is_decoding = (tokens.position[token] > 1) & (read_ns < (tokens.start_ns + tokens.duration_ns)[token])
    if is_decoding.sum() < _FEWEST_READINGS:
        return case
    columns = {name: values[is_decoding] for name, values in telemetry.columns.items()}
    decoding = case.model_copy(
        update={"telemetry": Telemetry(telemetry.time_s[is_decoding], columns).summary()}
    )
    shares = clock_shares(decoding, {clock.name: clock.steps_hz for clock in clocks})
    return case.model_copy(update={"conditions": case.conditions | {"decode_clock_share": shares}})
