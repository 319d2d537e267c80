"""The package as it is installed: its providers, its plugins and its default number of threads."""

from __future__ import annotations

import importlib
import importlib.util
import os
from typing import Any

from . import providers
from .trace import short_name

# The library reads these as it loads.
for name, value in providers.ENVIRONMENT.items():
    os.environ.setdefault(name, value)
ort = importlib.import_module("onnxruntime")

# An ONNX model whose one float `x` is both its input and its output. c/ort_report.c has the same.
EMPTY_MODEL = (
    b"\x08\x04\x42\x02\x10\x09\x3a\x1d\x12\x01g"
    b"\x5a\x0b\x0a\x01x\x12\x06\x0a\x04\x08\x01\x12\x00"
    b"\x62\x0b\x0a\x01x\x12\x06\x0a\x04\x08\x01\x12\x00"
)
TASKS = "/proc/self/task"


def offered(backend: str, accelerator: str | None) -> list[str]:
    """The built-in providers, and those of the installed plugins that could serve. It registers these."""
    names = [short_name(name) for name in ort.get_available_providers()]
    if not hasattr(ort, "register_execution_provider_library"):
        return names
    for name, package in providers.plugins_for(backend, accelerator).items():
        if name not in names and importlib.util.find_spec(package):
            # Qualcomm's plugin takes the name that it is registered under as its provider's.
            library = importlib.import_module(package).get_library_path()
            ort.register_execution_provider_library(f"{name}ExecutionProvider", library)
            if plugin_devices(name, backend):
                names.append(name)
    return names


def plugin_devices(provider: str, backend: str) -> list[Any]:
    """The best first. Where ONNX Runtime discovers no accelerator, it lists a plugin with the CPU."""
    if provider not in providers.PLUGIN_PACKAGES or not hasattr(ort, "get_ep_devices"):
        return []
    devices = [
        each
        for each in ort.get_ep_devices()
        if short_name(each.ep_name) == provider and "library_path" in each.ep_metadata
    ]
    wanted_type = "GPU" if backend == "gpu" else "NPU"
    return sorted(devices, key=lambda each: each.device.type.name != wanted_type)


def default_thread_count() -> int | None:
    """The caller's, and those that an empty session starts. A real one's count would have a driver's in it."""
    if not os.path.isdir(TASKS):
        return None
    before = set(os.listdir(TASKS))
    session = ort.InferenceSession(EMPTY_MODEL, providers=["CPUExecutionProvider"])
    started = set(os.listdir(TASKS)) - before
    del session
    return len(started) + 1
