"""The value of one of a model's inputs, as a scenario gives it."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from hilbench.inputs import units

MAX_NUMBERS = 4096  # they go to the device on a command line
MAX_RANK = 8


def _numbers(value: Any, depth: int = 0) -> Any:
    if not isinstance(value, list | tuple):
        if isinstance(value, int) and abs(value) < 2**63:
            return value
        return units.parse_quantity(value, {}, bare=1.0)
    if depth == MAX_RANK:
        raise ValueError(f"the lists are more than {MAX_RANK} deep")
    return [_numbers(item, depth + 1) for item in value]


def _tensor(value: Any) -> Any:
    level, count = [value], 1
    while any(isinstance(item, list | tuple) for item in level):
        lengths = {len(item) if isinstance(item, list | tuple) else None for item in level}
        if len(lengths) > 1 or 0 in lengths:
            raise ValueError("the lists of a tensor have one length, and are not empty")
        count *= len(level[0])
        if count > MAX_NUMBERS:
            raise ValueError(f"the limit is {MAX_NUMBERS:,} numbers: put more in a file, under `inputs`")
        level = [inner for item in level for inner in item]
    return _numbers(value)


TensorValue = Annotated[Any, BeforeValidator(_tensor)]  # a number, a flag, or lists of them
