"""The runtimes. Each is one folder, or one file, and one line here: see docs/adding-a-runtime.md."""

import functools
import pkgutil

from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.workloads.base import Runtime

ENTRY_POINT_GROUP = "hilbench.runtimes"

_BUILT_IN = {
    "command": "hilbench.workloads.command:CommandRuntime",
    "onnxruntime": "hilbench.workloads.onnxruntime.runtime:OnnxRuntime",
    "litert": "hilbench.workloads.litert.runtime:LiteRt",
    "ncnn": "hilbench.workloads.ncnn.runtime:Ncnn",
    "llama.cpp": "hilbench.workloads.llama.runtime:LlamaCpp",
    "litert-lm": "hilbench.workloads.litert_lm.runtime:LiteRtLm",
    "executorch": "hilbench.workloads.executorch.runtime:ExecuTorch",
    "benchmark_model": "hilbench.workloads.litert.benchmark_model:BenchmarkModel",
    "onnxruntime_perf_test": "hilbench.workloads.onnxruntime.perf_test:PerfTest",
    "benchncnn": "hilbench.workloads.ncnn.benchncnn:BenchNcnn",
    "executor_runner": "hilbench.workloads.executorch.executor_runner:ExecutorRunner",
    "qnn-net-run": "hilbench.workloads.qnn.net_run:QnnNetRun",
    "llama-bench": "hilbench.workloads.llama.bench:LlamaBench",
    "mnn": "hilbench.workloads.stock.mnn:Mnn",
    "mindspore": "hilbench.workloads.stock.mindspore:MindSpore",
    "rknn_benchmark": "hilbench.workloads.stock.rknn:RknnBenchmark",
    "frames": "hilbench.workloads.frames:Frames",
    "app": "hilbench.workloads.app.runtime:AndroidApp",
}


def built_in_runtimes() -> list[Runtime]:
    return list(map(runtime_named, _BUILT_IN))


def runtime_named(name: str) -> Runtime:
    return (_built_in(name) if name in _BUILT_IN else _installed(name))()


@functools.cache
def _built_in(name: str) -> type[Runtime]:
    runtime: type[Runtime] = pkgutil.resolve_name(_BUILT_IN[name])
    return runtime


def _installed(name: str) -> type[Runtime]:
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        raise InputError(unknown("runtime", name, [*_BUILT_IN, *installed.names]))
    runtime: type[Runtime] = installed[name].load()
    return runtime
