"""What the stock programs print. A format is one module with `read(text)`, and one line in `FORMATS`.

`read` takes text from `lines.plain`, and gives one `Reading` for each model that was measured, or none if
the text is not in its format.
"""

from collections.abc import Callable

from hilbench.workloads.logs import (
    benchmark_model,
    benchncnn,
    llama_bench,
    mindspore,
    mnn,
    nnapi,
    omg,
    onnxruntime,
    qnn,
    rknn,
)
from hilbench.workloads.logs.reading import Reading

# NNAPI's lines come last: they also occur in the logs of the programs that use it.
FORMATS: dict[str, Callable[[str], list[Reading]]] = {
    "benchmark_model": benchmark_model.read,
    "onnxruntime_perf_test": onnxruntime.read,
    "benchncnn": benchncnn.read,
    "qnn-net-run": qnn.read,
    "llama-bench": llama_bench.read,
    "mnn": mnn.read,
    "mindspore": mindspore.read,
    "rknn_benchmark": rknn.read,
    "omg": omg.read,
    "nnapi": nnapi.read,
}


def recognise(text: str) -> list[tuple[str, Reading]]:
    """The readings of every program in `text`, each with the program's name."""
    found = [(program, reading) for program, read in FORMATS.items() for reading in read(text)]
    return [(program, reading) for program, reading in found if program != "nnapi"] or found
