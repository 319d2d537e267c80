import pytest

from hilbench.analysis.placement import placement_findings
from hilbench.results.records import Placement


@pytest.mark.parametrize("fallback", ["none", "unknown"])
def test_no_finding_without_evidence_of_a_fallback(fallback):
    assert placement_findings(Placement(fallback=fallback, delegate="GPU")) == []


def test_a_full_fallback_is_suspect():
    (found,) = placement_findings(Placement(fallback="full", delegate="NNAPI", evidence=["cpuFallbackFull"]))

    assert found.severity == "suspect" and "NNAPI ran none" in found.message
    assert found.evidence["evidence"] == ["cpuFallbackFull"]


def test_a_partial_fallback_is_a_note_that_names_the_operators():
    names = [f"OP{number}" for number in range(10)]
    placement = Placement(
        fallback="partial", delegate="GPU", delegated_share=0.999, partitions=3, unsupported=names
    )
    (found,) = placement_findings(placement)

    assert found.severity == "note"
    assert all(part in found.message for part in ("99%", "3 partitions", "OP7 and 2 more"))
