"""One file per runtime: build its command line, and parse what it prints."""

from importlib.metadata import EntryPoint, entry_points

from hilbench.errors import InputError
from hilbench.inputs.names import unknown
from hilbench.workloads.base import Runtime

ENTRY_POINT_GROUP = "hilbench.runtimes"

_BUILT_IN = {
    "command": "hilbench.workloads.command:Command",
    "onnxruntime": "hilbench.workloads.python.onnxruntime:OnnxRuntime",
    "litert": "hilbench.workloads.litert:AnyLiteRt",
    "ncnn": "hilbench.workloads.python.ncnn:Ncnn",
    "benchmark_model": "hilbench.workloads.stock.benchmark_model:BenchmarkModel",
    "onnxruntime_perf_test": "hilbench.workloads.stock.onnxruntime_perf_test:PerfTest",
    "benchncnn": "hilbench.workloads.stock.benchncnn:BenchNcnn",
    "qnn-net-run": "hilbench.workloads.stock.qnn_net_run:QnnNetRun",
    "llama-bench": "hilbench.workloads.stock.llama_bench:LlamaBench",
    "mnn": "hilbench.workloads.stock.mnn:Mnn",
    "mindspore": "hilbench.workloads.stock.mindspore:MindSpore",
    "rknn_benchmark": "hilbench.workloads.stock.rknn_benchmark:RknnBenchmark",
    "frames": "hilbench.workloads.frames:Frames",
    "app": "hilbench.workloads.app.runtime:AndroidApp",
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
