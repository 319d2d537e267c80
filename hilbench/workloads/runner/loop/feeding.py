"""What changes between timed calls: the next example, and the state that the last call left."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hilbench.inputs.shapes import spelt

from . import tensors
from .engine import JobError, Port, RunnerEngine

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .tensors import Tensors


class Feeder:
    """`call` is the inference, and `prepare` is what must come between two of them."""

    def __init__(self, engine: RunnerEngine, examples: Sequence[Tensors], state: Mapping[str, str]) -> None:
        self._engine, self._ports = engine, engine.ports()
        self._examples = itertools.cycle(examples)
        self._sources = tensors.states_of(self._ports, state)
        self._returned: object = None
        self._bound = engine.bind(next(self._examples))
        self.prepare = self._bind_next if state or len(examples) > 1 else None
        self.call: Callable[[], object] = self._call_and_keep if self.prepare else self._bound

    def _call_and_keep(self) -> None:
        self._returned = self._bound()

    def _bind_next(self) -> None:
        inputs = next(self._examples)
        if self._sources:
            inputs = _with_state(self._ports, inputs, self._sources, self._engine.outputs(self._returned))
        self._returned = None
        self._bound = self._engine.bind(inputs)


def in_sequence(
    engine: RunnerEngine, examples: Sequence[tuple[str, Tensors]], state: Mapping[str, str]
) -> Iterator[tuple[str, Tensors]]:
    """Each example with the state that those before it have left."""
    ports, outputs = engine.ports(), None
    sources = tensors.states_of(ports, state)
    for name, given in examples:
        inputs = given if outputs is None else _with_state(ports, given, sources, outputs)
        yield name, inputs
        outputs = engine.outputs(engine.bind(tensors.stored(ports, inputs))())


def _with_state(
    ports: Sequence[Port], inputs: Tensors, sources: Mapping[int, str], outputs: Mapping[str, NDArray[Any]]
) -> Tensors:
    """`inputs`, with each that is a state replaced by its output."""
    fed = list(inputs)
    for index, source in sources.items():
        port, values = ports[index], _output(outputs, source)
        if values.size != inputs[index].size:
            raise JobError(
                f"output '{source}' is {spelt(values.shape)}, and input '{port.name}' is "
                f"{spelt(inputs[index].shape)}: a state has to keep its size"
            )
        if (values.dtype.kind == "f") != (np.dtype(port.dtype).kind == "f" or bool(port.scale)):
            raise JobError(f"output '{source}' has another type than input '{port.name}'")
        (fed[index],) = tensors.stored([port], [values.reshape(inputs[index].shape)])
    return fed


def _output(outputs: Mapping[str, NDArray[Any]], source: str) -> NDArray[Any]:
    """By its name, or by its number from 0."""
    if source in outputs:
        return outputs[source]
    if source.isdecimal() and int(source) < len(outputs):
        return list(outputs.values())[int(source)]
    listed = ", ".join(f"{name} ({spelt(values.shape)})" for name, values in outputs.items())
    raise JobError(f"`state`: the model has no output '{source}'. Its outputs: {listed}")
