"""From `token_ready` in each runner's loop to the case's figures. Sleeps give only lower bounds on times."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hilbench
from hilbench import workloads
from hilbench.device.site import Launch
from hilbench.results.samples import read_samples
from hilbench.results.tokens import read_tokens
from hilbench.workloads.base import Outcome, Runtime
from tests.native.conftest import tool
from tests.rig.scenarios import codes, write_scenario

ROOT = Path(hilbench.__file__).parent

# Each takes the lengths that it is to tell of, then the loop's flags. Its first call is no sample.
IN_C = r"""
#include <stdlib.h>
#include "records.h"
#include "timing.h"
static int request(void *subject) {
    char **lengths = subject;
    begin_generation(atoi(lengths[0]), atoi(lengths[1]));
    for (int token = 0; token < atoi(lengths[1]); token++) {
        sleep_until(now_ns() + (token ? 100000 : 3000000));
        token_ready();
    }
    return 0;
}
int main(int count, char **words) {
    Pace pace = UNTIL_STOPPED;
    for (int at = 3; at < count;) at += take_pace_flag(&pace, words + at);
    say_hello("test");
    request(words + 1);
    return time_calls(request, words + 1, pace, REPORT_EVERY_NS);
}
"""
IN_PYTHON = """
import sys, time
from loop import pacing, timing
prompt, generated, _, calls, _, stop_file, *flags = sys.argv[1:]
def request():
    timing.begin_generation(int(prompt))
    for token in range(int(generated)):
        time.sleep(0.0001 if token else 0.003)
        timing.token_ready()
timing.hello()
request()
(pacing.stream_in_turn if flags else timing.stream_samples)(request, int(calls), stop_file, *[flags] * bool(flags))
"""


class Talker(Runtime):
    name = "talker"
    keys = frozenset({"prompt_tokens", "generated_tokens", "args"})

    def paces(self, workload):
        return True

    def launch(self, workload, pace, site):
        argv = (*workload.args, "--calls", str(pace.calls or 10**6), "--stop-file", pace.stop_file)
        return Launch(argv, {"PYTHONPATH": str(ROOT / "workloads/runner")}, streams=True)

    def read(self, workload, pace, transcript, site):
        return Outcome()


@pytest.fixture(scope="module")
def in_c(tmp_path_factory):
    folder, common = tmp_path_factory.mktemp("talker"), ROOT / "native/c/common"
    (folder / "talker.c").write_text(IN_C)
    sources = [folder / "talker.c", *common.glob("*.c")]
    subprocess.run(
        [tool("cc"), "-D_GNU_SOURCE", "-I", common, *sources, "-lm", "-o", folder / "talker"], check=True
    )
    return [str(folder / "talker")]


@pytest.fixture
def talk(tmp_path, monkeypatch):
    monkeypatch.setitem(workloads._BUILT_IN, "talker", f"{__name__}:Talker")

    def run(program, prompt=30, generated=5, **sections):
        args = [*program, str(prompt), str(generated)]
        workload = {"runtime": "talker", "prompt_tokens": 30, "generated_tokens": 5, "args": args}
        sections = {"measure": {"iterations": 4}, "conditions": {"max_busy": "off"}} | sections
        return hilbench.run(
            write_scenario(tmp_path, workload=workload, **sections), "local", tmp_path / "run"
        )

    return run


@pytest.mark.parametrize("load", [{}, {"rate": 1000}], ids=["unpaced", "queueing"])
@pytest.mark.parametrize("loop", ["c", "python"])
def test_each_token_belongs_to_its_request(talk, in_c, loop, load):
    run = talk(in_c if loop == "c" else [sys.executable, "-c", IN_PYTHON], load=load)
    (case,) = run.cases
    tokens, times, requests = case.tokens, read_tokens(run, case)[0], read_samples(run, case).measured()

    assert "wrong-length" not in codes(case)
    assert (tokens.prompt_tokens, tokens.generated_tokens, case.warmup) == (30, 5, 1)
    assert (tokens.first_ms.n, tokens.next_ms.n) == (4, 16)
    assert tokens.first_ms.min >= 3 and tokens.next_ms.min >= 0.1
    assert list(times.position) == [1, 2, 3, 4, 5] * 4
    assert list(times.first.start_ns) == list(requests.start_ns)
    assert (np.bincount(times.request, times.latency_ms) <= requests.latency_ms + 1e-9).all()
    # The wait in the queue is part of the time to the first token, and no part of the prefill.
    assert (times.first.queued_ns.min() > 0) == bool(load)
    assert tokens.prefill_per_s == pytest.approx(30e9 / times.first.duration_ns.mean())
    assert tokens.decode_per_s == pytest.approx(1000 / tokens.next_ms.mean)


def test_a_request_of_another_length_is_suspect(talk, in_c):
    (case,) = talk(in_c, prompt=2, generated=3).cases
    assert [item.message for item in case.findings if item.code == "wrong-length"] == [
        "4 of 4 requests read a prompt of 2 tokens, and 30 were asked for.",
        "4 of 4 requests generated 3 tokens, and 5 were asked for.",
    ]


def test_a_runner_that_tells_of_no_tokens_is_suspect(talk, in_c):
    (case,) = talk(in_c, generated=0).cases
    assert (case.status, case.tokens) == ("suspect", None)
    assert codes(case)["wrong-length"]["message"].startswith("4 of 4 requests came without usable times")
