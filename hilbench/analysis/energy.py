"""Power and energy from the telemetry of a case."""

from typing import Any

import numpy as np

from hilbench.results.records import Energy
from hilbench.results.telemetry import ColumnKind, Telemetry

MIN_GAUGE_S = 5.0  # a fuel gauge updates about once a second, or more slowly


def energy_of(
    telemetry: Telemetry, length_s: float, calls: int | None, plugged: bool | None, tokens: int = 0
) -> Energy | None:
    """From the power rails where there are some, else from the battery. It is the whole device's, idle included."""

    def drawing(watts: float, **more: Any) -> Energy:
        per_call_mj, per_token_mj = (1000 * watts * length_s / n if n else None for n in (calls, tokens))
        return Energy(mean_w=watts, per_inference_mj=per_call_mj, per_token_mj=per_token_mj, **more)

    rails_w = {}
    for rail, joules in telemetry.all_of(ColumnKind.RAIL).items():
        times, counts = telemetry.time_s[~np.isnan(joules)], joules[~np.isnan(joules)]
        if times[-1] > times[0]:
            rails_w[rail.source] = float((counts[-1] - counts[0]) / (times[-1] - times[0]))
    for rail, volts in telemetry.all_of(ColumnKind.RAIL_VOLTAGE).items():
        drawn_w = volts * telemetry.get(ColumnKind.RAIL_CURRENT.column(source=rail.source))
        if not np.isnan(drawn_w).all():
            rails_w[rail.source] = float(np.nanmean(drawn_w))
    if rails_w:
        return drawing(sum(rails_w.values()), source="rails", rails_w=rails_w)
    watts = np.abs(telemetry.read(ColumnKind.VOLTAGE) * telemetry.read(ColumnKind.CURRENT))
    if np.isnan(watts).all():
        return None
    reliable = plugged is False and length_s >= MIN_GAUGE_S
    return drawing(float(np.nanmean(watts)), source="battery", reliable=reliable)
