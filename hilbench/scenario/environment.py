"""A workload's `env`. A value is written out, or comes from the host's environment and is never stored."""

import os
from typing import Annotated, Any

from pydantic import Field, PlainSerializer, ValidatorFunctionWrapHandler, WithJsonSchema, WrapValidator

from hilbench.inputs.schema import Text, lower_keys
from hilbench.inputs.secrets import FROM_HOST, MASK, is_secret, remember


class HostValue(str):
    variable: str


def _read(written: Any, as_text: ValidatorFunctionWrapHandler) -> Any:
    if not isinstance(written, dict):
        return as_text(written)
    name = lower_keys(written).get(FROM_HOST)
    if len(written) != 1 or not isinstance(name, str):
        raise ValueError(f"expected a value, or {{{FROM_HOST}: NAME}} for one of the host's variables")
    if name not in os.environ:
        raise ValueError(f"the host's environment has no variable {name}")
    value = HostValue(os.environ[name])
    value.variable = name
    remember(value)
    return value


def _as_stored(env: dict[str, str]) -> dict[str, Any]:
    def stored(name: str, value: str) -> object:
        if isinstance(value, HostValue):
            return {FROM_HOST: value.variable}
        return MASK if value and is_secret(name) else value

    return {name: stored(name, value) for name, value in env.items()}


def remember_secrets(env: dict[str, str]) -> None:
    """So that they are masked wherever a program or an error repeats them."""
    for name in filter(is_secret, env):
        remember(env[name])


_Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_Value = Annotated[
    Text,
    WrapValidator(_read),
    WithJsonSchema({"type": "object", "properties": {FROM_HOST: {"type": "string"}}}),
]
Environment = Annotated[dict[_Name, _Value], PlainSerializer(_as_stored)]
