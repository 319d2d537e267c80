from hilbench.scenario.workload import SamplePattern
from hilbench.workloads.command import matched_samples


def test_a_sample_is_the_first_group_that_took_part():
    samples = SamplePattern(pattern=r"took (\d+)|(\d+) elapsed")

    assert matched_samples(samples, "took 1\n2 elapsed\n", 0).samples_ms == (1, 2)


def test_a_negative_time_is_a_failure():
    outcome = matched_samples(SamplePattern(pattern=r"took (\S+)"), "took 2\ntook -1\n", 0)

    assert "negative" in outcome.failure and not outcome.samples_ms
