"""`runtime: onnxruntime`."""

from hilbench.workloads.onnxruntime.native import NativeOnnxRuntime
from hilbench.workloads.onnxruntime.package import OnnxRuntimePackage
from hilbench.workloads.runner.either import EitherRunner


class OnnxRuntime(EitherRunner):
    python, native = OnnxRuntimePackage(), NativeOnnxRuntime()
