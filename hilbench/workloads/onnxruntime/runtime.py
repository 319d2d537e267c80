"""`runtime: onnxruntime`."""

from hilbench.workloads.onnxruntime.package import OnnxRuntimePackage

OnnxRuntime = OnnxRuntimePackage
