import importlib.util
from pathlib import Path

import pytest


def _folder(package):
    return Path(importlib.util.find_spec(package).origin).parent


ORT_LIBRARY = next(_folder("onnxruntime").glob("capi/libonnxruntime.so*"))


def _libraries(backend):
    """The files of the installed wheels, which are those that the native runner would download."""
    if backend == "gpu":
        return [ORT_LIBRARY, *_folder("onnxruntime_ep_webgpu").glob("*.so")]
    if backend == "npu":
        qnn = _folder("onnxruntime_qnn")
        names = ("libonnxruntime_providers_qnn.so", "libQnnHtp.so", "libQnnSystem.so")
        return [*(qnn / name for name in names), *qnn.with_suffix(".libs").iterdir(), ORT_LIBRARY]
    return [ORT_LIBRARY]


@pytest.fixture(params=["native", "python"])
def on(request):
    """`on(backend)` gives the keys of a workload, for each of the two runners in turn."""

    def keys(backend):
        library = {"library": _libraries(backend)} if request.param == "native" else {}
        return {"runtime": "onnxruntime", "backend": backend, **library}

    return keys
