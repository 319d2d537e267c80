"""Runtimes as a user of release 0.1.0 wrote them."""

import re

from hilbench.workloads.base import Launch, Outcome, Runtime
from hilbench.workloads.stock.base import COMMON_KEYS, StockProgram, after_warmup

# A runner that speaks line protocol 1 on its standard output.
RUNNER = """
echo '@hb hello 1 mine 0.000001'
read -r now idle </proc/uptime
echo "@hb anchor 100 $now"
echo '@hb info score 7'
for call in $(seq "$1"); do echo "@hb sample - 100.0${call}00 100.0${call}25"; done
"""


class Streaming(Runtime):
    name = "streaming"
    keys = frozenset()

    def launch(self, workload, pace, site):
        return Launch(("sh", "-c", RUNNER, "sh", str(pace.calls)), cwd=site.scratch, streams=True)

    def read(self, workload, pace, transcript, site):
        return Outcome(metrics={"score": transcript.info["score"]})


class Stock(StockProgram):
    name = "stock"
    keys = COMMON_KEYS
    formats = (".bin",)
    executable = "tool.sh"
    origin = "our own repository"

    def arguments(self, workload, counts, placed):
        return [placed.model, str(counts.calls)]

    def interpret(self, workload, counts, text, site):
        samples_ms = tuple(map(float, re.findall(r"took (\S+) ms", text)))
        return after_warmup(Outcome(samples_ms=samples_ms, metrics={"score": 7}), counts.warmup)
