"""The example to time with, for programs whose models hilbench cannot open."""

from collections.abc import Iterator

from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Tensors
from hilbench.workloads.runner.loop.engine import JobError


def problems(workload: Workload) -> Iterator[tuple[str, str]]:
    try:
        first_example(workload)
    except JobError as error:
        yield "inputs", str(error)


def first_example(workload: Workload) -> Tensors | str | None:
    """The arrays of a numpy file, or the path of any other file, which goes to the program as it is."""
    if not workload.inputs:
        return None
    from hilbench.workloads.runner.loop.example_files import input_files, is_numpy, load_arrays

    path = input_files([str(path) for path in workload.inputs])[0]
    return list(load_arrays(path).values()) if is_numpy(path) else path
