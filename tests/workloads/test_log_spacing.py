"""A log gives the same figures however it is spaced."""

import re

import pytest

from hilbench.inputs.text import read_text
from hilbench.workloads.logs import lines, recognise
from tests.workloads.test_shared_logs import BENCHMARKS, LOGS

RESPACINGS = {
    "doubled": lambda text: re.sub(r"(?<=\S) (?=\S)", "  ", text),
    "collapsed": lambda text: re.sub(r" +", " ", text),
    "indented": lambda text: re.sub(r"(?m)^", "    ", text),
    "without tabs": str.expandtabs,
    "from a web page": lambda text: text.replace(" ", "\xa0"),
    "with blank lines": lambda text: text.replace("\n", "\n\n"),
}
QNN = """Init Stats:
    NetRun: 1500 us
Execute Stats (Average):
Graph 0 (net):
    NetRun: 2250 us
    Backend (Accelerator (execute) time): 2000 us
"""
TIMED = {
    "qnn": QNN,
    "benchncnn": "loop_count = 4\ngpu_device = -1\n  net  min = 1.00  max = 3.00  avg = 2.25\n",
    "mnn": "Forward type: CPU thread=4 precision=2\nBenchmarking... loop = 4, warmup = 1\n"
    "[ - ] net  max = 3.000 ms  min = 1.000 ms  avg = 2.250 ms\n",
    "mindspore": "LoopCount = 4\nDeviceType = CPU\nPrepareTime = 1.5 ms\n"
    "Model = net, NumThreads = 2, MinRunTime = 1.0 ms, MaxRuntime = 3.0 ms, AvgRunTime = 2.25 ms\n",
    "rknn": "Begin perf ...\n   0: Elapse Time = 2.25ms, FPS = 444.44\n",
}
AROUND_SIGNS = {
    "tight": lambda text: re.sub(r" *([=:]) *| (ms|us)\b", r"\1\2", text),
    "loose": lambda text: re.sub(r"=|(?<=\d)(ms|us)\b", r" \g<0> ", text).replace("ms ,", "ms,"),
}


def figures(text):
    return [
        (
            (program, reading.settings, bool(outcome.failure), outcome.warmup, outcome.metrics),
            (
                outcome.samples_ms,
                outcome.reported,
                outcome.startup,
                [each.time_ms for each in outcome.layers],
            ),
            (outcome.placement.fallback, outcome.placement.operators),
        )
        for program, reading in recognise(lines.plain(text))
        for outcome in [reading.outcome]
    ]


@pytest.mark.parametrize("name", TIMED)
def test_spaces_around_signs_and_units_do_not_matter(name):
    ((_, reading),) = recognise(lines.plain(TIMED[name]))

    assert reading.outcome.samples_ms == (2.25,) or reading.outcome.reported.mean == 2.25
    for how, respace in (RESPACINGS | AROUND_SIGNS).items():
        assert figures(respace(TIMED[name])) == figures(TIMED[name]), how


@pytest.mark.parametrize("file", [entry["file"] for entry in BENCHMARKS])
def test_a_real_log_may_be_respaced(file):
    text = read_text(LOGS / file)

    for how, respace in RESPACINGS.items():
        assert figures(respace(text)) == figures(text), how
