"""ExecuTorch's `executor_runner`."""

import dataclasses
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilbench.device.site import Site
from hilbench.results.records import FedInputs, Finding
from hilbench.scenario.workload import Workload
from hilbench.workloads import input_findings, system_log, tensor_files
from hilbench.workloads.base import Execute, Outcome, Pace, PassError, Tensors, Transcript, check_pass
from hilbench.workloads.executorch import log, model
from hilbench.workloads.executorch.python.pte import PteMethod, PteTensor
from hilbench.workloads.logs import lines
from hilbench.workloads.runner import examples
from hilbench.workloads.runner.base import simulated
from hilbench.workloads.runner.loop import tensors
from hilbench.workloads.runner.loop.engine import JobError
from hilbench.workloads.stock.base import COMMON_KEYS, Counts, Placed, StockProgram, long_flags

_IN_LOGCAT = re.compile(r"^.* [VDIWEF] ExecuTorch *: (.*)$", re.MULTILINE)
_SILENT = "the program logged no timings: build it with -DEXECUTORCH_ENABLE_LOGGING=ON"
_OUTPUTS = "output"  # in the scratch folder, where it runs. The program cuts a long path short.


class ExecutorRunner(StockProgram):
    name = executable = "executor_runner"
    origin = "a build of ExecuTorch with -DEXECUTORCH_BUILD_EXECUTOR_RUNNER=ON -DEXECUTORCH_ENABLE_LOGGING=ON"
    formats = (".pte",)
    keys = COMMON_KEYS | {"threads", "options", "inputs", "values", "check", "args"}
    choices = model.CHOICES
    read_log = staticmethod(log.read)

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        yield from model.problems(workload)

    def prepare(self, workload: Workload, site: Site) -> None:
        # An input that is no good fails here, as this case alone.
        _input_files(model.method_of(workload), _timed_example(workload).inputs, site)
        if site.android:
            system_log.clear(site)

    def arguments(self, workload: Workload, counts: Counts, placed: Placed) -> list[str]:
        """Only the flags that this case needs, since an older program refuses those that came after it."""
        method, data = model.method_of(workload), model.data_file(workload)
        flags = {
            "model_path": placed.model,
            "num_executions": counts.calls,
            "cpu_threads": workload.threads,
            "method_name": None if method.is_first else method.name,
            "data_path": data and f"{placed.tools}/{data.name}",
            "inputs": _input_files(method, _timed_example(workload).inputs, placed.site) or None,
        }
        return long_flags(flags, overridden_by=workload.args)

    def interpret(self, workload: Workload, counts: Counts, text: str, site: Site) -> Outcome:
        """A build with ExecuTorch's Android preset logs to logcat, and prints only the outputs."""
        if site.android and not log.read(text):
            text += lines.plain("\n".join(_IN_LOGCAT.findall(system_log.since_cleared(site))))
        return dataclasses.replace(
            log.reading(text, counts.warmup).outcome, placement=model.placement(workload)
        )

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        outcome = super().read(workload, pace, transcript, site)
        if not (outcome.samples_ms or outcome.reported):
            return outcome if transcript.status else dataclasses.replace(outcome, failure=_SILENT)
        outcome = dataclasses.replace(outcome, inputs=_fed(workload))
        simulator = model.simulator(workload, site)
        return simulated(outcome, simulator, workload.backend) if simulator else outcome

    def input_findings(self, workload: Workload) -> Iterator[Finding]:
        return input_findings.of_fed(_fed(workload).tensors)

    def infer(
        self, workload: Workload, inputs: Sequence[Tensors], site: Site, execute: Execute
    ) -> list[Tensors]:
        method, outputs = model.method_of(workload), list[Tensors]()
        for example in inputs:
            flags = f"--inputs={_input_files(method, example, site)}", f"--output_file={_OUTPUTS}"
            transcript = execute(self.start(workload, Counts(0, 1), site, *flags))
            check_pass(transcript, log.reading(lines.plain(transcript.output)).outcome)
            outputs.append(
                [
                    _output(each, tensor_files.fetch(site, f"{site.scratch}/{_OUTPUTS}-{place}.bin"))
                    for place, each in enumerate(method.results)
                    if isinstance(each, PteTensor)
                ]
            )
        return outputs


def _timed_example(workload: Workload) -> tensors.Example:
    """The same as the Python runtime would get. The program's own is all ones."""
    try:
        return tensors.timed_examples(model.method_of(workload).ports(), examples.settings_of(workload))[0]
    except (JobError, ValueError) as error:
        raise PassError(str(error)) from error


def _fed(workload: Workload) -> FedInputs:
    return FedInputs.model_validate(tensors.account_of([_timed_example(workload)]))


def _input_files(method: PteMethod, example: Tensors, site: Site) -> str:
    """One for each argument, numbers too. The program takes an input only at its largest size."""
    shapes = [each.shape for each in method.inputs]
    if [array.shape for array in example] != shapes:
        raise PassError(f"executor_runner takes inputs of the shapes {shapes}, as the model was exported")
    arrays = iter(tensors.stored(method.ports(), example))
    files = {}
    for place, each in enumerate(method.arguments):
        values = each.in_memory_order(next(arrays)) if isinstance(each, PteTensor) else np.array(each)
        files[f"{place}.bin"] = b"" if each is None else values.tobytes()
    folder = tensor_files.place(site, files) if files else ""
    return ",".join(f"{folder}/{name}" for name in files)


def _output(declared: PteTensor, content: bytes) -> NDArray[Any]:
    try:
        values = np.frombuffer(content, declared.dtype)
    except (TypeError, ValueError) as error:
        raise PassError(f"{declared.name} cannot be read as {declared.dtype}") from error
    if values.size != math.prod(declared.shape):
        return values  # the file has only the largest shape that it can have
    return declared.from_memory_order(values.reshape([declared.shape[axis] for axis in declared.dim_order]))
