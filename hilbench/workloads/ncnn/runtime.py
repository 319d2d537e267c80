"""`runtime: ncnn`."""

from dataclasses import replace

from hilbench import formats
from hilbench.device.site import Site
from hilbench.results.findings import finding
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Outcome, Pace, Transcript
from hilbench.workloads.ncnn.native import NativeNcnn
from hilbench.workloads.ncnn.package import NcnnPackage
from hilbench.workloads.runner.either import EitherRunner


class Ncnn(EitherRunner):
    python, native = NcnnPackage(), NativeNcnn()

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        outcome, model = super().read(workload, pace, transcript, site), workload.model
        if not model or formats.with_weights(model) != [model]:
            return outcome
        note = finding("zero-weights", f"There is no {model.stem}.bin, so the weights are zeros.")
        return replace(outcome, findings=(*outcome.findings, note))
