import pytest

from hilbench.scenario.workload import SamplePattern
from hilbench.workloads.command import matched_samples


def test_a_sample_is_the_first_group_that_took_part():
    samples = SamplePattern(pattern=r"took (\d+)|(\d+) elapsed")

    assert matched_samples(samples, "took 1\n2 elapsed\n", 0).samples_ms == (1, 2)


def test_a_negative_time_is_a_failure():
    outcome = matched_samples(SamplePattern(pattern=r"took (\S+)"), "took 2\ntook -1\n", 0)

    assert "negative" in outcome.failure and not outcome.samples_ms


@pytest.mark.parametrize(
    ("pattern", "output", "whole"),
    [
        (r"took ([0-9.]+)", "took 1\ntook 2.5e-02", "2.5e-02"),
        (r"([0-9.]+) ms", "took 2.5e-02 ms", "2.5e-02"),
        (r"took (\d+)", "took 12.75 ms", "12.75"),
        (r"(\d+) ms", "took 12.75 ms", "12.75"),
        (r"(\d+) ms", "took .5 ms", ".5"),
        (r"took (\d)", "took 12", "12"),
        (r"([0-9.]+) ms", "took -3 ms", "-3"),
        (r"took ([0-9.]+)", "took 1,234.5 ms", "1,234.5"),
        (r"([0-9.]+) ms", "took 2,5 ms", "2,5"),
    ],
)
def test_half_a_number_is_a_failure(pattern, output, whole):
    outcome = matched_samples(SamplePattern(pattern=pattern), output, 0)

    assert f"of the number '{whole}'" in outcome.failure and not outcome.samples_ms


@pytest.mark.parametrize(
    ("pattern", "output", "samples_ms"),
    [
        (r"took ([-+.0-9eE]+)", "took 2.5e-02 ms", (0.025,)),
        (r"took (\d+)", "It took 3. Then it took 4, and took 5e", (3, 4, 5)),
        (r"^\d+,([0-9.]+)", "1,12,7\n2,12.5,7", (12, 12.5)),
        (r"([0-9.]+)$", "1,12.5\n2,3,4", (12.5, 4)),
        (r"(\d+)ms", "run-12ms done...13ms time14ms", (12, 13, 14)),
    ],
)
def test_a_whole_number_may_stand_close_to_other_things(pattern, output, samples_ms):
    assert matched_samples(SamplePattern(pattern=pattern), output, 0).samples_ms == samples_ms


@pytest.mark.parametrize(("pattern", "notes"), [(r"(\d+)$", 1), (r",(\d+)$", 0)])
def test_a_comma_that_may_separate_columns_gives_only_a_note(pattern, notes):
    outcome = matched_samples(SamplePattern(pattern=pattern), "1,35\n2,360\n", 0)

    assert (outcome.samples_ms, outcome.failure) == ((35, 360), None)
    assert [(each.severity, "'1,35'" in each.message) for each in outcome.findings] == [
        ("note", True)
    ] * notes
