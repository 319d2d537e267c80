"""Any program as a workload: each launch is a sample, or each match in its output."""

import re

from hilbench.device.site import Launch, Site
from hilbench.inputs.units import parse_quantity
from hilbench.scenario.workload import SamplePattern, Workload
from hilbench.workloads.base import Outcome, Pace, Runtime, Transcript


class Command(Runtime):
    name = "command"
    keys = frozenset({"run", "samples", "files", "env", "batch"})
    required = ("run",)

    def paces(self, workload: Workload) -> bool:
        return workload.samples is None

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        return Launch(
            ("sh", "-c", str(workload.run)),
            env=workload.env,
            cwd=site.place(workload.files) if workload.files else None,
            repeat=workload.samples is None,
        )

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        if workload.samples is None or transcript.status != 0:
            return Outcome()
        return matched_samples(workload.samples, transcript.output, pace.warmup or 0)


def matched_samples(samples: SamplePattern, output: str, warmup: int) -> Outcome:
    pattern = re.compile(samples.pattern, re.MULTILINE)
    # With alternatives in the pattern, only some of its groups take part in a match.
    texts = [next(filter(None, match.groups()), match[0]) for match in pattern.finditer(output)]
    if not texts:
        return Outcome(unmeasured=f"nothing in the output matches '{samples.pattern}'")
    if len(texts) <= warmup:
        return Outcome(unmeasured=f"a warm-up of {warmup} leaves none of the {len(texts)} samples")
    try:
        values = [parse_quantity(text, {}, bare=samples.ms_per_unit) for text in texts]
    except ValueError as error:
        return Outcome(failure=f"'{samples.pattern}' matched something that is no time: {error}")
    if min(values) < 0:
        return Outcome(failure=f"'{samples.pattern}' matched a negative time: {min(values):g} ms")
    return Outcome(samples_ms=tuple(values[warmup:]))
