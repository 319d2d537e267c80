"""`onnxruntime_perf_test`'s output, however it is spaced."""

import re

import pytest

from hilbench.workloads.logs import lines
from hilbench.workloads.onnxruntime import log

OUTPUT = """[I:onnxruntime:, qnn.cc:1] Number of partitions supported by QNN: 2, \
number of nodes in the graph: 10, number of nodes supported by QNN: 9
[V:onnxruntime:, session_state.cc:1] Node(s) placed on [CPUExecutionProvider]. Number of nodes: 1
[V:onnxruntime:, session_state.cc:2]   Resize (/up/Resize)
Session creation time cost: 0.25 s
Average inference time cost: 1.5 ms
Peak working set size: 3145728 bytes
Runs: 40
P99 Latency: 0.002 s
"""


@pytest.mark.parametrize(
    ("pattern", "spacing"),
    [
        (" ", " "),
        (" ", "   "),
        (" ", "\t"),
        (" ", "\xa0"),
        (": ", " : "),
        (r"(?<=[:\d]) (?=\d|m?s\b|bytes)", ""),
        ("\n", "\n\t"),
    ],
)
def test_spacing_changes_no_figure(pattern, spacing):
    (reading,) = log.read(lines.plain(re.sub(pattern, spacing, OUTPUT)))
    outcome = reading.outcome

    assert (outcome.reported.n, outcome.reported.mean, outcome.reported.p99) == (40, 1.5, 2)
    assert (outcome.startup.init, outcome.peak_memory_mb) == (250, 3)
    assert (outcome.placement.delegated_share, outcome.placement.unsupported) == (0.9, ["Resize"])
