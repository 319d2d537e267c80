"""Things to do on a device, as data. A target carries them out in order, and gives a Result for each."""

from dataclasses import dataclass

SETTLE_S = 0.1  # kernels apply a limit later, from a work queue


@dataclass(frozen=True)
class Read:
    path: str


@dataclass(frozen=True)
class Write:
    path: str
    value: str


@dataclass(frozen=True)
class Await:
    """Poll until the node matches a shell pattern. All the waits of one batch share about half a second."""

    path: str
    pattern: str


@dataclass(frozen=True)
class Reinstate:
    """Write a limit back unless the node still shows it. The result's text is what it showed."""

    path: str
    value: str


@dataclass(frozen=True)
class Pause:
    seconds: str = str(SETTLE_S)


@dataclass(frozen=True)
class Hold:
    """Write to a node and keep it open until `Drop`, or until the guard ends."""

    path: str
    value: str


@dataclass(frozen=True)
class Drop:
    pass


@dataclass(frozen=True, init=False)
class Command:
    """A short command, run with the guard's privileges."""

    argv: tuple[str, ...]

    def __init__(self, *argv: str) -> None:
        object.__setattr__(self, "argv", argv)


@dataclass(frozen=True)
class AwaitProperty:
    """`Await`, for an Android system property."""

    name: str
    pattern: str


Step = Read | Write | Await | Reinstate | Pause | Hold | Drop | Command | AwaitProperty

# These names are stored in undo records, and are the names of the guard's functions.
_OPS: dict[str, type[Step]] = {
    "read": Read,
    "write": Write,
    "await": Await,
    "reinstate": Reinstate,
    "pause": Pause,
    "hold": Hold,
    "drop": Drop,
    "command": Command,
    "await_property": AwaitProperty,
}
_NAMES = {kind: name for name, kind in _OPS.items()}


@dataclass(frozen=True)
class Result:
    """`text` is what was read or printed, or the reason for a failure."""

    ok: bool
    text: str = ""

    @property
    def value(self) -> str | None:
        return self.text if self.ok else None


def is_wait(step: Step) -> bool:
    return isinstance(step, Await | AwaitProperty)


def to_words(step: Step) -> list[str]:
    return [_NAMES[type(step)], *(step.argv if isinstance(step, Command) else vars(step).values())]


def from_words(op: str, *arguments: str) -> Step:
    return _OPS[op](*arguments)


def describe(step: Step) -> str:
    match step:
        case Write(path, value) | Hold(path, value) | Reinstate(path, value):
            return f"{path} = {value}"
        case Command():
            return " ".join(step.argv)
    return " ".join(to_words(step))
