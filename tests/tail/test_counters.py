"""The counters of both runners' loops and of the launch timer, from this machine's kernel, however busy it is."""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import hilbench
from hilbench.analysis.contention import contention_findings
from hilbench.analysis.stats import summarize
from hilbench.analysis.tail import tail_of
from hilbench.native import build
from hilbench.protocol import Counters, Decoder, Output, Sample
from hilbench.workloads.runner.loop import counters, timing
from tests.native.conftest import STRICT, decoded, tool
from tests.rig.planted import CORE, faulting_command, readings_from, rival
from tests.rig.sampler import host_sampler
from tests.rig.scenarios import codes, command, write_scenario

pytestmark = pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="the kernel shows no waits")
HERE = Path(__file__).parent
BUSY = "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"


@pytest.fixture(scope="module", params=["native", "python"])
def loop(request, tmp_path_factory):
    """`loop(call_us, threads, calls, *flags)` gives the samples of a run on one core."""
    program = [sys.executable, "-S", HERE / "calls.py"]
    if request.param == "native":
        program, common = [tmp_path_factory.mktemp("calls") / "calls"], build.SOURCES / "common"
        sources = (HERE / "calls.c", *common.glob("*.c"))
        build.run_tool(tool("cc"), *STRICT, f"-I{common}", *sources, "-pthread", "-lm", "-o", *program)

    def run(call_us, threads, calls, *flags, **env):
        argv = map(str, [tool("taskset"), "-c", CORE, *program, call_us, threads, "--calls", calls, *flags])
        env |= {"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(timing.__file__).parents[1])}
        output = subprocess.check_output(list(argv), text=True, env=env)
        return decoded(output, Sample)

    return run


def causes(samples):
    latency = summarize([each.duration_ns / 1e6 for each in samples])
    return {cause.kind for cause in tail_of(readings_from(samples), latency).causes}


def contended(samples):
    typical_ms = np.median([each.duration_ns for each in samples]) / 1e6
    (found,) = contention_findings(readings_from(samples), typical_ms, shares_on_purpose=False)
    return found


def test_a_reading_has_the_faults_of_its_calls_and_their_time_adds_up(loop):
    samples = loop(300, 1, 100)
    unexplained_ns = []
    for end, counted in ((at + 1, each.counters) for at, each in enumerate(samples) if each.counters):
        first = end - counted.counted_calls
        assert first < 5 or counted.minor_faults // 40 == end // 5 - first // 5
        assert (counted.core, counted.threads, counted.allowed_cores) == (CORE, 1, 1)
        whole_ns = sum(each.duration_ns for each in samples[first:end])
        unexplained_ns.append(abs(counted.cpu_ns + counted.wait_ns - whole_ns) / counted.counted_calls)
    assert len(unexplained_ns) >= 2
    assert np.median(unexplained_ns) < 100_000


def test_a_rival_stays_in_the_calls_and_is_named(loop, monkeypatch):
    """Some ways of reading CPU time would move the rival's turns to between the calls."""
    monkeypatch.delenv("HILBENCH_SHARED_CPUS")
    with rival():
        samples = loop(300, 1, 300)
    whole_ns = samples[-1].start_ns - samples[0].start_ns
    assert sum(each.counters.wait_ns for each in samples if each.duration_ns > 1e6) > whole_ns / 8
    assert "preempted" in causes(samples)
    found = contended(samples)
    assert (found.severity, found.evidence["in_the_way"]) == ("suspect", "other processes")


def test_workers_are_counted_and_blamed_when_they_outnumber_the_cores(loop):
    samples = loop(1000, 3, 80)
    found = contended(samples)
    assert found.evidence["in_the_way"] in ("own threads", "both")
    assert "3 threads shared 1 core" in found.message


def test_very_short_calls_share_readings(loop):
    samples = loop(0, 1, 3000)
    read = [at for at, each in enumerate(samples) if each.counters]
    assert 0 < len(read) < len(samples) / 5
    assert all(
        samples[at].counters.counted_calls <= at - before
        for before, at in zip([-1, *read], read, strict=False)
    )


def test_the_wait_for_a_paced_calls_time_is_neither_work_nor_sleep(loop):
    samples = loop(300, 1, 9, "--rate", 50)
    assert np.median([each.counters.sleeps for each in samples]) == 0
    assert np.median([each.counters.cpu_ns for each in samples]) < 10e6


def test_the_counters_can_be_turned_off(loop):
    samples = loop(300, 1, 3, HILBENCH_COUNTERS="0")
    assert [each.counters for each in samples] == [None] * 3


@pytest.mark.parametrize("text", [None, "0 0 0\n"])
def test_a_kernel_without_schedstats_leaves_the_wait_unobserved(text, tmp_path, monkeypatch, capsys):
    for thread in os.listdir(counters.TASKS) if text else ():
        (tmp_path / thread).mkdir()
        (tmp_path / thread / "schedstat").write_text(text)
    monkeypatch.setattr(counters, "TASKS", str(tmp_path))
    timing.stream_samples(lambda: time.sleep(0.005), 1, "")
    (sample,) = decoded(capsys.readouterr().out, Sample)
    assert (sample.counters.cpu_ns, sample.counters.wait_ns, sample.counters.threads) == (None, None, None)
    assert sample.counters.minor_faults is not None


def test_a_change_of_core_is_named(capsys):
    allowed, made = os.sched_getaffinity(0), iter(range(150))
    if len(allowed) < 2:
        pytest.skip("there is one core")
    cores = sorted(allowed)[:2]

    def call():
        if next(made) % 10 == 9:
            cores.reverse()
            os.sched_setaffinity(0, cores[:1])
            time.sleep(0.06)  # more than a busy machine's own delays
        time.sleep(0.0003)

    try:
        os.sched_setaffinity(0, cores[:1])
        timing.stream_samples(call, 150, "")
    finally:
        os.sched_setaffinity(0, allowed)
    named = causes(decoded(capsys.readouterr().out, Sample))
    assert named - {"preempted"} == {"changed-core"}


def run_local(folder, line, iterations, **sections):
    measure = {"warmup": 1, "iterations": iterations} | sections.pop("measure", {})
    scenario = write_scenario(
        folder, workload=command(line), conditions={"max_busy": "off"}, measure=measure, **sections
    )
    return hilbench.run(scenario, "local", folder / "run")


def test_a_commands_page_faults_are_named_over_rounds_and_stored(tmp_path):
    host_sampler()
    # The launches that fault also wait, for longer than a busy machine delays the others.
    wait = f"read n <{tmp_path}/count; [ $((n % 5)) != 0 ] || sleep 0.15"
    run = run_local(tmp_path, f"{wait}; {faulting_command(tmp_path, every=5)}", 60, measure={"rounds": 2})
    (case,) = hilbench.load_run(run.path).cases
    assert case.tail.readings == 60
    assert "page-faults" in {cause.kind for cause in case.tail.causes}
    for form in ("table", "md", "html"):
        text = " ".join(hilbench.render(run, form).split())
        assert "Why is P99 high?" in text and "slowest calls had extra page faults" in text
    rows = list(csv.DictReader((run.case_folder(case) / "samples.csv").read_text().splitlines()))
    assert {(row["counted_calls"], row["threads"]) for row in rows} == {("1", "")}
    assert min(int(row["cpu_ns"]) for row in rows) > 0


def test_a_command_beside_a_rival_is_suspect(tmp_path, monkeypatch):
    host_sampler()
    monkeypatch.delenv("HILBENCH_SHARED_CPUS")
    with rival():
        (case,) = run_local(tmp_path, BUSY, 5, qos={"cpus": [CORE]}).cases
    assert case.status == "suspect"
    assert "Other processes were in the way" in codes(case)["contended"]["message"]


def test_a_co_run_shares_on_purpose(tmp_path, monkeypatch):
    host_sampler()
    monkeypatch.delenv("HILBENCH_SHARED_CPUS")
    streams = {name: {"workload": command(BUSY)} for name in ("first", "second")}
    settings = {"conditions": {"max_busy": "off"}, "measure": {"warmup": 1, "iterations": 4}}
    scenario = write_scenario(tmp_path, streams=streams, qos={"cpus": [CORE]}, **settings)
    (case,) = hilbench.run(scenario, "local", tmp_path / "run").cases
    assert (case.status, codes(case)["contended"]["severity"]) == ("valid", "note")
    assert codes(case)["contended"]["evidence"]["share"] > 0.25


def test_the_wait_of_a_shells_children_is_unobserved():
    argv = [host_sampler(), "launches", "--calls", "1", "--", "sh", "-c", f"({BUSY}); :"]
    (sample,) = decoded(subprocess.check_output(argv, text=True), Sample)
    assert (sample.counters.wait_ns, sample.counters.core) == (None, None)
    assert sample.counters.cpu_ns > 1e6


def test_counters_belong_to_the_next_sample_and_may_grow():
    lines = ["@hb counters 2 10 - 1 0 3 0 -1 1 8 77", "@hb sample - 1.0 1.5", "@hb sample - 2.0 2.5"]
    first, second = decoded("\n".join(lines), Sample)
    assert (first.counters, second.counters) == (Counters(2, 10, None, 1, 0, 3, 0, None, 1, 8), None)


@pytest.mark.parametrize(
    "fields", ["1 2 3", "0" + " 1" * 9, "-" + " 1" * 9, "1 x" + " 1" * 8, "9" * 30 + " 1" * 9]
)
def test_counters_that_make_no_sense_are_output(fields):
    assert Decoder().decode(f"@hb counters {fields}") == [Output(f"@hb counters {fields}")]
