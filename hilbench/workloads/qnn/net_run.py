"""Qualcomm's `qnn-net-run`. Its timings are in a binary log, which `qnn-profile-viewer` turns into CSV."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from hilbench.device.site import Launch, Site
from hilbench.scenario.workload import Workload
from hilbench.workloads import search_paths
from hilbench.workloads.base import Execute, Outcome, Pace, PassError, Tensors, check_pass
from hilbench.workloads.errands import with_env
from hilbench.workloads.logs import lines
from hilbench.workloads.logs.reading import failure_in
from hilbench.workloads.qnn import log
from hilbench.workloads.qnn import options as qualcomm
from hilbench.workloads.stock import user_inputs
from hilbench.workloads.stock.base import (
    COMMON_KEYS,
    Counts,
    Placed,
    StockProgram,
    after_warmup,
    lacking_tool,
)

BACKENDS = {"npu": "libQnnHtp.so", "gpu": "libQnnGpu.so", "dsp": "libQnnDsp.so", "cpu": "libQnnCpu.so"}
VIEWER = "qnn-profile-viewer"
VIEWER_TIME_LIMIT_S = 300
_FAILURES = (
    r"(Initialization|Creation|Prepare|Finalize|Execution|From Binary) failure|Unable to load (backend|model)"
)
_NUMBER_OUTPUTS = """for result in "$1"/Result_*; do
  n=0
  for file in "$result"/*.raw; do [ -f "$file" ] && mv "$file" "$result/$n.out" && n=$((n + 1)); done
done
echo "$n"
"""


class QnnNetRun(StockProgram):
    name = executable = "qnn-net-run"
    origin = "Qualcomm's AI Runtime SDK (QAIRT), under bin/"
    read_log = staticmethod(log.read)
    formats = (".bin", ".so", ".dlc")
    required = ("model", "backend")
    keys = COMMON_KEYS | {"viewer", "inputs", "performance_profile", "layers", "check", "args"}
    choices: ClassVar = {
        "backend": BACKENDS,
        "performance_profile": (*qualcomm.PERFORMANCE_PROFILES, "system_settings"),
    }

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        yield from user_inputs.problems(workload)
        if not workload.inputs:
            yield "inputs", "qnn-net-run does not make up inputs: give a .raw, .npy or .npz file"
        if workload.viewer and not workload.viewer.is_file():
            yield "viewer", f"{workload.viewer} is not a file"

    def missing(self, workload: Workload, site: Site) -> list[str]:
        lacking = super().missing(workload, site) + lacking_tool(
            VIEWER, workload.viewer, "viewer", self.origin, site
        )
        library = BACKENDS[str(workload.backend)]
        pushed = any(path.name == library or (path / library).exists() for path in workload.files)
        if workload.program and not pushed and "LD_LIBRARY_PATH" not in workload.env:
            lacking.append(f"{library} and the libraries beside it in the SDK: list them under `files`")
        return lacking

    def arguments(self, workload: Workload, counts: Counts, placed: Placed) -> list[str]:
        model = {
            ".so": ["--model", placed.model],
            ".dlc": ["--model", "libQnnModelDlc.so", "--dlc_path", placed.model],
        }.get(Path(placed.model).suffix.lower(), ["--retrieve_context", placed.model])
        profile = ["--perf_profile", workload.performance_profile] if workload.performance_profile else []
        output = ["--output_dir", f"{placed.scratch}/out"]
        return ["--backend", BACKENDS[str(workload.backend)], *model, *profile, *output]

    def start(self, workload: Workload, counts: Counts, site: Site, *more: str) -> Launch:
        example = user_inputs.first_example(workload)
        assert example is not None
        repeats = ("--num_inferences", str(counts.calls), "--keep_num_outputs", "1")
        return self._start_on([example], workload, site, *repeats, *(more or ("--profiling_level", "basic")))

    def _start_on(
        self, examples: Sequence[Tensors | str], workload: Workload, site: Site, *more: str
    ) -> Launch:
        site.run(["rm", "-rf", f"{site.scratch}/out"])
        return super().start(workload, Counts(0, 1), site, "--input_list", _input_list(examples, site), *more)

    def interpret(self, workload: Workload, counts: Counts, text: str, site: Site) -> Outcome:
        if failure := failure_in(text, _FAILURES):
            return Outcome(failure=failure)
        tools, out = self.place(workload, site).tools, f"{site.scratch}/out"
        viewer = f"{tools}/{workload.viewer.name}" if workload.viewer else VIEWER
        env = search_paths.environment(workload, tools)
        files = ["--input_log", f"{out}/qnn-profiling-data_0.log", "--output", f"{out}/profile.csv"]
        viewed = site.run(with_env(env, viewer, *files), VIEWER_TIME_LIMIT_S)
        readings = log.read(lines.plain((site.fetch(f"{out}/profile.csv") or b"").decode(errors="replace")))
        if not readings:
            return Outcome(
                failure=f"the viewer found no timings. {(viewed.stdout + viewed.stderr).strip()[-300:]}"
            )
        if len(readings) > 1:
            return Outcome(failure=f"the model has {len(readings)} graphs, and a case times one")
        return after_warmup(readings[0].outcome, counts.warmup)

    def profile(self, workload: Workload, pace: Pace, site: Site, execute: Execute) -> Outcome:
        return self.run_pass(workload, Counts(0, 3), site, execute, "--profiling_level", "detailed")

    def infer(
        self, workload: Workload, inputs: Sequence[Tensors], site: Site, execute: Execute
    ) -> list[Tensors]:
        import numpy as np

        from hilbench.workloads.tensor_files import fetch

        transcript = execute(self._start_on(inputs, workload, site))
        check_pass(transcript, Outcome(failure=failure_in(transcript.output, _FAILURES)))
        # The device names the files after the outputs, so it is the device that numbers them.
        listed = site.run(["sh", "-c", _NUMBER_OUTPUTS, "sh", f"{site.scratch}/out"], VIEWER_TIME_LIMIT_S)
        count = lines.count(r"^(\d{1,4})$", listed.stdout)
        if not count:
            raise PassError("qnn-net-run wrote no outputs")
        contents = (
            [fetch(site, f"{site.scratch}/out/Result_{example}/{index}.out") for index in range(count)]
            for example in range(len(inputs))
        )
        return [[np.frombuffer(raw, np.float32, len(raw) // 4) for raw in outputs] for outputs in contents]


def _input_list(examples: Sequence[Tensors | str], site: Site) -> str:
    """A file with a line for each example. The program reads float32, and quantises it where it has to."""
    from hilbench.workloads.tensor_files import place

    names = []
    files: dict[str, bytes] = {}
    for number, example in enumerate(examples):
        if isinstance(example, str):
            contents = [Path(example).read_bytes()]
        else:
            contents = [array.astype("float32").tobytes() for array in example]
        names.append([f"{number}_{index}.raw" for index in range(len(contents))])
        files.update(zip(names[-1], contents, strict=True))
    folder = place(site, files)
    listing = "".join(" ".join(f"{folder}/{name}" for name in line) + "\n" for line in names)
    return f"{place(site, {'inputs.txt': listing.encode()})}/inputs.txt"
