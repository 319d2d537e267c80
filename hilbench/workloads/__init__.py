"""One file per runtime: build its command line, and parse what it prints."""

from importlib.metadata import EntryPoint, entry_points

from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.workloads.base import Runtime

ENTRY_POINT_GROUP = "hilbench.runtimes"

_BUILT_IN = {
    "command": "hilbench.workloads.command:Command",
    "onnxruntime": "hilbench.workloads.python.onnxruntime:OnnxRuntime",
}


def runtime_named(name: str) -> Runtime:
    if name in _BUILT_IN:
        point = EntryPoint(name, _BUILT_IN[name], ENTRY_POINT_GROUP)
    else:
        installed = entry_points(group=ENTRY_POINT_GROUP)
        if name not in installed.names:
            raise InputError(unknown("runtime", name, [*_BUILT_IN, *installed.names]))
        point = installed[name]
    runtime: Runtime = point.load()()
    return runtime
