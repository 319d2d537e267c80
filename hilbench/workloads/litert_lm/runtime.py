"""`runtime: litert-lm`: generation from a `.litertlm` file through LiteRT-LM's C API, in the native runner."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar

from hilbench.device.site import Site
from hilbench.inputs.names import unknown
from hilbench.libraries.artifacts import Artifact, UnpublishedError
from hilbench.libraries.platforms import Platform
from hilbench.results.records import Placement
from hilbench.scenario.workload import Workload
from hilbench.vocabulary import UNITS, is_cpu
from hilbench.workloads import placing
from hilbench.workloads.litert import delegate_log, published
from hilbench.workloads.logs import lines
from hilbench.workloads.runner import vulkan
from hilbench.workloads.runner.native import Flags
from hilbench.workloads.runner.records import Records
from hilbench.workloads.runner.text_engine import TEXT_KEYS, TextEngineRunner

_PROJECT = "litert-lm-api"
_SOURCE_POSITION = r"(: UNKNOWN:| └)? ERROR: \[(\./)?third_party/[^\]]*\]"
_FATAL = r"^F\d{4} [^\]\n]*\] (.{1,400})"  # a stack trace follows it
_ON_THE_GPU = r"with delegate \(LITERT_"
_ON_XNNPACK = r"(?m)^Replacing .*XNNPack.*$"
_OPTIONS = ("max_num_tokens", "prefill_chunk_size")


class LiteRtLm(TextEngineRunner):
    name = "litert-lm"
    formats = (".litertlm",)
    keys = TEXT_KEYS | {"precision", "cache"}
    choices: ClassVar = {"backend": UNITS, "precision": ("fp32", "fp16")}

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        if workload.precision and workload.backend != "gpu":
            yield "precision", "LiteRT-LM has this setting only on a GPU"
        if workload.threads and not is_cpu(workload.backend):
            yield "threads", "LiteRT-LM has this setting only on the CPU"
        for name in sorted(workload.versions.keys() - {_PROJECT}):
            yield "versions", unknown("library", name, [_PROJECT])
        for name, text in workload.options.items():
            if name not in _OPTIONS:
                yield "options", unknown("LiteRT-LM option", name, _OPTIONS)
            elif not re.fullmatch(r"[1-9][0-9]{0,6}", text):
                yield "options", f"{name} is a whole number from 1 to 9,999,999, not '{text}'"

    def published(self, workload: Workload, platform: Platform) -> list[Artifact]:
        """The library that `runtime: litert` takes for the CPU, so both share one download."""
        if workload.backend == "npu" and not workload.files:
            raise UnpublishedError(
                "LiteRT-LM's wheel has no NPU libraries: put LiteRT's dispatch library and the vendor's under `files`"
            )
        try:
            found = published.libraries(Workload(runtime="litert", versions=workload.versions), platform)
        except UnpublishedError:
            found = []
        if [each.name for each in found] != [_PROJECT]:
            raise UnpublishedError(
                f"no LiteRT-LM library is published for {platform}: name yours as `library`"
            )
        return found

    def flags(self, workload: Workload, site: Site, folder: str) -> Flags:
        yield from super().flags(workload, site, folder)
        yield "backend", workload.backend or "cpu"
        yield "precision", workload.precision
        yield "cache_dir", site.scratch if workload.cache else None
        yield "dispatch_dir", folder if workload.backend == "npu" else None
        yield from workload.options.items()

    def simulator(self, workload: Workload, site: Site) -> str | None:
        """Android's library prefers OpenCL. The others have only WebGPU, on Vulkan."""
        return vulkan.software_gpu(workload, site) if workload.backend == "gpu" and not site.android else None

    def failure(self, workload: Workload, records: Records, output: str) -> str | None:
        if told := super().failure(workload, records, output):
            return re.sub(_SOURCE_POSITION, "", told)
        fatal = lines.first(_FATAL, output)
        return fatal and f"LiteRT-LM aborted: {fatal}"

    def placement(self, workload: Workload, records: Records, output: str) -> Placement:
        if is_cpu(workload.backend):
            return placing.listed(None, ())
        log = lines.plain(output)
        if workload.backend == "gpu" and lines.first(_ON_THE_GPU, log):
            # The CPU then has only graphs of their own, such as the one that looks up a token's embedding.
            log = re.sub(_ON_XNNPACK, "", log)
        return delegate_log.placement(log, created=str(workload.backend).upper())

    def software(self, workload: Workload, records: Records, site: Site) -> dict[str, Any]:
        version = next((each.version for each in self.artifacts(workload, site)), None)
        return super().software(workload, records, site) | {self.name: version}
