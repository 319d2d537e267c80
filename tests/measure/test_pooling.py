import numpy as np

from hilbench.analysis.placement import placement_findings
from hilbench.analysis.stats import summarize
from hilbench.measure.pooling import pool
from hilbench.measure.verdict import Conclusion
from hilbench.results.findings import finding
from hilbench.results.records import Checks, Placement, Startup


def a_round(*findings, fallback="none"):
    times_ms, placement = np.array([1.0, 2.0]), Placement(fallback=fallback)
    fields = dict.fromkeys(("pacing", "energy", "peak_memory_mb")) | {
        "status": "valid",
        "latency_ms": summarize(times_ms),
        "startup_ms": Startup(),
        "placement": placement,
        "checks": Checks(),
        "metrics": {},
        "telemetry": {},
    }
    return Conclusion(fields, [*findings, *placement_findings(placement)], times_ms, times_ms)


def test_a_full_fallback_in_a_later_round_is_the_cases():
    pooled = pool([a_round(fallback="partial"), a_round(fallback="full"), a_round(fallback="partial")], 1)
    assert (pooled.fields["status"], pooled.fields["placement"].fallback) == ("suspect", "full")
    (fallback,) = pooled.findings
    assert fallback.message.startswith("In 3 of 3 rounds. Round 2: The accelerator ran none")


def test_a_placement_that_only_the_first_round_looked_for_stands():
    pooled = pool([a_round(), a_round(fallback="unknown")], 1)
    assert (pooled.fields["placement"].fallback, pooled.fields["checks"].placement) == ("none", "verified")


def test_each_clock_that_slipped_is_named_with_the_spans_of_every_round():
    def slipped(clock, start_s):
        return finding("lock-not-held", f"{clock} slipped.", clock=clock, spans=[[start_s, 1.0]])

    rounds = [a_round(slipped("gpu", 1.0)), a_round(), a_round(slipped("gpu", 3.0), slipped("ddr", 2.0))]
    gpu, ddr = pool(rounds, 1).findings
    assert gpu.evidence["spans_by_round"] == {"1": [[1.0, 1.0]], "3": [[3.0, 1.0]]}
    assert ddr.message == "In 1 of 3 rounds. Round 3: ddr slipped."
