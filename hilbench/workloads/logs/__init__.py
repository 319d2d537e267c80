"""Reading what the stock programs print. Each program's own reader is its runtime's `read_log`.

A reader takes text from `lines.plain`, and gives one `Reading` for each model that was measured, or none if the
text is not in its format.
"""

from collections.abc import Callable

from hilbench.workloads.logs import nnapi, omg
from hilbench.workloads.logs.reading import Reading


def readers() -> dict[str, Callable[[str], list[Reading]]]:
    from hilbench.workloads import built_in_runtimes

    programs = {each.name: each.read_log for each in built_in_runtimes() if hasattr(each, "read_log")}
    return programs | {"omg": omg.read, "nnapi": nnapi.read}


def recognise(text: str) -> list[tuple[str, Reading]]:
    """The readings of every program in `text`, each with the program's name."""
    found = [(program, reading) for program, read in readers().items() for reading in read(text)]
    # NNAPI's lines also occur in the logs of the programs that use it.
    return [(program, reading) for program, reading in found if program != "nnapi"] or found
