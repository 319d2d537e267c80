from hilbench.analysis.evidence import Evidence, StreamEvidence
from hilbench.analysis.pooling import pool
from hilbench.analysis.result import CaseIdentity, round_result
from hilbench.results.findings import finding
from hilbench.results.records import Placement, Startup
from hilbench.workloads.base import Outcome
from tests.report.synthetic import PHONE

NET = CaseIdentity(id="a", name="net", params={}, device=PHONE, settings={}, file_sha256={})


def a_round(*findings, fallback="none", **told):
    outcome = Outcome(samples_ms=(1.0, 2.0), placement=Placement(fallback=fallback), **told)
    return round_result(NET, Evidence([StreamEvidence(outcome)], findings=list(findings)))


def test_each_figure_pools_as_its_row_says():
    def told(value):
        metrics = dict.fromkeys(("rpc_ms", "missed_polls", "memory_growth_mb"), value)
        return a_round(startup=Startup(init=value), peak_memory_mb=value, metrics=metrics)

    pooled = pool([a_round(), told(1.0), told(9.0), told(2.0)])
    assert (pooled.rounds, pooled.latency_ms.n, pooled.startup_ms.init, pooled.peak_memory_mb) == (4, 8, 2, 9)
    assert pooled.metrics == {"rpc_ms": 4, "missed_polls": 12, "memory_growth_mb": 9}


def test_a_full_fallback_in_a_later_round_is_the_cases():
    pooled = pool([a_round(fallback="partial"), a_round(fallback="full"), a_round(fallback="partial")])
    assert (pooled.status, pooled.placement.fallback) == ("suspect", "full")
    (fallback,) = pooled.findings
    assert fallback.message.startswith("In 3 of 3 rounds. Round 2: The accelerator ran none")


def test_a_placement_that_only_the_first_round_looked_for_stands():
    pooled = pool([a_round(), a_round(fallback="unknown")])
    assert (pooled.placement.fallback, pooled.checks.placement) == ("none", "verified")


def test_each_clock_that_slipped_is_named_with_the_spans_of_every_round():
    def slipped(clock, start_s):
        return finding("lock-not-held", f"{clock} slipped.", clock=clock, spans=[[start_s, 1.0]])

    rounds = [a_round(slipped("gpu", 1.0)), a_round(), a_round(slipped("gpu", 3.0), slipped("ddr", 2.0))]
    gpu, ddr = pool(rounds).findings
    assert gpu.evidence["spans_by_round"] == {"1": [[1.0, 1.0]], "3": [[3.0, 1.0]]}
    assert ddr.message == "In 1 of 3 rounds. Round 3: ddr slipped."
