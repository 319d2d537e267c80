"""The base of every schema that people fill in, and its mistakes as `file:line: cause`."""

import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from hilbench.errors import InputError
from hilbench.inputs import units
from hilbench.inputs.document import Document, KeyPath
from hilbench.inputs.names import suggest

MAX_MISTAKES_SHOWN = 10


class Schema(BaseModel):
    """Unknown keys are mistakes, a key's letter case is not, and an empty value means the default."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = _keys(cls)
        return {
            key: value for key, value in lower_keys(data).items() if value is not None or key not in known
        }


def lower_keys(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    lowered: dict[str, Any] = {}
    for key, value in data.items():
        if str(key).lower() in lowered:
            raise ValueError(f"'{key}' is repeated in another letter case")
        lowered[str(key).lower()] = value
    return lowered


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _spelt_out(value: object) -> object:
    """YAML reads `true` as a flag, but it is also a program, and a value that programs take."""
    return str(value).lower() if isinstance(value, bool) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _whole_number(value: Any) -> int:
    number = units.parse_quantity(value, {}, bare=1.0)
    if not number.is_integer():
        raise ValueError(f"'{value}' is not a whole number")
    return int(number)


def existing_path(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder", Path.cwd())
    # A file written on Windows names its neighbours with backslashes.
    for spelling in (str(path), str(path).replace("\\", "/")):
        candidate: Path = folder / os.path.expanduser(spelling)
        if os.path.exists(candidate):  # unlike Path's, it does not raise for a name that is too long
            return candidate
    nearby = [item.name for item in candidate.parent.glob("*")] if os.path.isdir(candidate.parent) else []
    hint = suggest(candidate.name, nearby)
    raise ValueError(f"there is no file {candidate}{'. ' + hint if hint.endswith('?') else ''}")


Lower = BeforeValidator(_lower)
Listed = BeforeValidator(_listed)
Text = Annotated[str, BeforeValidator(_spelt_out)]
Word = Annotated[str, Lower]
Count = Annotated[int, BeforeValidator(_whole_number)]
Seconds = Annotated[float, BeforeValidator(units.parse_seconds)]
Celsius = Annotated[float, BeforeValidator(lambda value: units.parse_quantity(value, units.CELSIUS, 1.0))]
Percent = Annotated[float, BeforeValidator(lambda value: units.parse_quantity(value, units.PERCENT, 1.0))]
Shape = Annotated[tuple[int, ...], BeforeValidator(units.parse_shape)]
PlainOrNamedShape = Annotated[units.GivenShape, BeforeValidator(units.parse_given_shape)]
HostPath = Annotated[Path, AfterValidator(existing_path)]

S = TypeVar("S", bound=BaseModel)


def validate(
    schema: type[S], data: Any, document: Document, locate: Callable[[KeyPath], KeyPath] = lambda path: path
) -> S:
    """`data` as `schema`. `locate` maps a path in `data` to the place in `document` that it came from."""
    try:
        return schema.model_validate(data, context={"folder": document.folder})
    except ValidationError as error:
        # A misspelt key also shows up as a missing one, and the misspelling is the cause.
        details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        mistakes = [str(document.error(locate(detail["loc"]), _cause(schema, detail))) for detail in details]
        raise InputError("\n".join(list(dict.fromkeys(mistakes))[:MAX_MISTAKES_SHOWN])) from error


def check_format(document: Document, newest: int) -> None:
    """Refuse a file from a later release before its new keys are reported as mistakes."""
    version = document.data.get("format", newest) if isinstance(document.data, dict) else newest
    if str(version) not in [str(known) for known in range(1, newest + 1)]:
        raise document.error(("format",), f"this hilbench reads formats up to {newest}, not '{version}'")


def _cause(schema: type[BaseModel], detail: ErrorDetails) -> str:
    kind, given = detail["type"], detail["input"]
    if kind == "extra_forbidden":
        return (
            f"unknown key. {suggest(str(detail['loc'][-1]), _keys(_schema_at(schema, detail['loc'][:-1])))}"
        )
    if kind == "missing":
        return "this key is required"
    if kind == "literal_error":
        choices = detail["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"unknown value '{given}'. {suggest(str(given), choices)}"
    if kind == "value_error":
        return str(detail["ctx"]["error"])
    shown = repr(given) if len(repr(given)) <= 60 else f"{repr(given)[:57]}..."
    if kind in ("model_type", "dict_type"):
        return f"expected keys and values, not {shown}"
    if kind == "path_type":
        return f"expected a file name, not {shown}"
    return f"{detail['msg'].replace('Input should', 'should').replace('tuple', 'list')}, not {shown}"


@functools.cache
def _keys(schema: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in schema.model_fields.items()]


def _schema_at(schema: type[BaseModel], path: KeyPath) -> type[BaseModel]:
    for part in path:
        if part in schema.model_fields:
            schema = next(_schemas_in(schema.model_fields[str(part)].annotation), schema)
    return schema


def _schemas_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _schemas_in(argument)
