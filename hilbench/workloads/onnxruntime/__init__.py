"""ONNX Runtime: its Python package, its C API and `onnxruntime_perf_test`."""
