"""The loop that the timer and the runner share. Scheduled times are exact, so nothing here is a matter of speed."""

import itertools
import os
import subprocess

import numpy as np
import pytest
from scipy import stats

from hilbench.native import build, timer_argv
from hilbench.protocol import Info, Sample
from tests.native.conftest import SANITIZED, decoded, run


@pytest.fixture
def timer(built):
    return str(built(build.SAMPLER, "cc", *SANITIZED))


def paced(timer, calls, *pacing, argv=("true",)):
    done = run(timer_argv(timer, argv, calls, "", pacing))
    samples = decoded(done.stdout, Sample)
    assert (done.returncode, len(samples)) == (0, calls), done.stderr
    assert all(sample.start_ns >= sample.scheduled_ns for sample in samples)
    return samples


def gaps_ns(samples):
    return np.diff([sample.scheduled_ns for sample in samples])


def test_arrivals_are_on_a_grid_of_the_boot_clock(timer):
    samples = paced(timer, 5, "--rate", "50", "--phase", "0.003")
    assert list(gaps_ns(samples)) == [20_000_000] * 4
    assert samples[0].scheduled_ns % 20_000_000 == 3_000_000


def test_rounding_does_not_add_up(timer):
    samples = paced(timer, 91, "--rate", "30000")
    assert samples[-1].scheduled_ns - samples[0].scheduled_ns == pytest.approx(3_000_000, abs=1)


def test_late_calls_queue_and_none_is_dropped(timer):
    samples = paced(timer, 5, "--rate", "1000", argv=("sleep", "0.01"))
    assert list(gaps_ns(samples)) == [1_000_000] * 4
    waits_ns = [sample.start_ns - sample.scheduled_ns for sample in samples]
    assert all(later - earlier >= 9_000_000 for earlier, later in itertools.pairwise(waits_ns))


def test_poisson_gaps_are_exponential_and_follow_the_seed(timer):
    def gaps(seed, calls):
        return gaps_ns(paced(timer, calls, "--rate", "10000", "--poisson", str(seed)))

    first = gaps(1, 400)
    assert stats.kstest(first, stats.expon(scale=100_000).cdf).pvalue > 0.01
    assert gaps(1, 6) == pytest.approx(first[:5], abs=20)
    assert gaps(2, 6) != pytest.approx(first[:5], rel=0.2)


def test_the_stop_file_ends_a_long_wait(timer, tmp_path):
    stop = tmp_path / "stop"
    argv = timer_argv(timer, ["true"], None, str(stop), ["--rate", "1", "--phase", "3600"])
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        try:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.3)
            stop.touch()
            assert decoded(process.communicate(timeout=30)[0], Sample) == []
        finally:
            process.kill()
    assert process.returncode == 0


@pytest.mark.parametrize("slots", [1, 2])
def test_stages_of_a_pipeline_wait_for_each_other(timer, tmp_path, slots):
    fifos = [str(tmp_path / name) for name in "ab"]
    for fifo in fifos:
        os.mkfifo(fifo)
    # A FIFO drops its content when nobody has it open, and the first stage may end before the second starts.
    with open(fifos[1], "rb+", buffering=0):
        stages = [
            subprocess.Popen(
                timer_argv(timer, argv, 5, "", ["--relay", *ends, str(free)]), stdout=subprocess.PIPE
            )
            for argv, ends, free in ((["true"], fifos, slots), (["sleep", "0.01"], fifos[::-1], 0))
        ]
        first, second = (decoded(stage.communicate(timeout=30)[0].decode(), Sample) for stage in stages)
    assert len(first) == len(second) == 5
    for before, after in [*zip(first, second, strict=True), *zip(second, first[slots:], strict=False)]:
        assert before.start_ns + before.duration_ns <= after.start_ns


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "usage"),
        (["nodes", "0"], "the rate must be a number"),
        (["nodes", "10", "--whole"], "usage"),
        (["launches", "--calls", "1"], "usage"),
        (["launches", "--"], "usage"),
        (["launches", "--relay", "/absent", "/absent", "0", "--", "true"], "No such file"),
        (["launches", "--speed", "1", "--", "true"], "usage"),
        (["launches", "--rate", "nan", "--", "true"], "--rate must be a number"),
        (["launches", "--calls", '"3\n', "--", "true"], "not '\"3\n'"),
    ],
)
def test_bad_arguments(timer, words, cause):
    done = run([timer, *words])
    assert done.returncode == 1
    assert cause in next(info.value for info in decoded(done.stdout, Info) if info.key == "error")
