"""`runtime: onnxruntime`."""

from collections.abc import Iterator

from hilbench.device.site import Site
from hilbench.scenario.workload import Workload
from hilbench.workloads.onnxruntime.generation import TOKEN_KEYS, NativeGenerator, PackageGenerator
from hilbench.workloads.onnxruntime.native import NativeOnnxRuntime
from hilbench.workloads.onnxruntime.package import OnnxRuntimePackage
from hilbench.workloads.runner.base import Runner
from hilbench.workloads.runner.either import EitherRunner


class EitherGenerator(EitherRunner):
    python, native = PackageGenerator(), NativeGenerator()


class OnnxRuntime(EitherRunner):
    """A workload that counts tokens goes to the runners that generate."""

    python, native = OnnxRuntimePackage(), NativeOnnxRuntime()
    _generator = EitherGenerator()

    def _on(self, site: Site, workload: Workload) -> Runner:
        return self._generator._on(site, workload) if _generates(workload) else super()._on(site, workload)

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        return self._generator.problems(workload) if _generates(workload) else super().problems(workload)


OnnxRuntime.keys |= TOKEN_KEYS


def _generates(workload: Workload) -> bool:
    return any(getattr(workload, key) for key in TOKEN_KEYS)
