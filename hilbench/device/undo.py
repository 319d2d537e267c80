"""The undo record: what puts a device back, kept on the device so that any host can apply it.

    hilbench-undo 1 BOOT_ID
    KEY boot|always OP ARGUMENT...

Lines are shell-quoted words, in the order in which they are applied. A reboot voids the `boot` lines;
`always` marks a setting that outlives one. A `note` line is for hosts and changes nothing.
"""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hilbench.device.steps import Pause, Step, from_words, is_wait, to_words
from hilbench.errors import DeviceError

FORMAT = 1


@dataclass(frozen=True)
class Undo:
    steps: tuple[Step, ...] = ()
    persistent: bool = False
    note: str | None = None


def in_order(entries: Mapping[str, Sequence[Step]]) -> list[tuple[str, Step]]:
    """Every step with its key. All entries share one pause, and their waits come last, so that they overlap."""
    before: list[tuple[str, Step]] = []
    after: list[tuple[str, Step]] = []
    pauses: list[tuple[str, Step]] = []
    waits: list[tuple[str, Step]] = []
    for key, steps in entries.items():
        phase = before
        for step in steps:
            if isinstance(step, Pause):
                pauses.append((key, Pause("0") if pauses else Pause()))
                phase = after
            else:
                (waits if is_wait(step) else phase).append((key, step))
    return [*before, *pauses, *after, *waits]


def encode(entries: Mapping[str, Undo], boot_id: str) -> str:
    """Empty for no entries."""
    if not entries:
        return ""
    rows = [(key, to_words(step)) for key, step in in_order({key: e.steps for key, e in entries.items()})]
    rows += [(key, ["note", entry.note]) for key, entry in entries.items() if entry.note]
    lines = [[key, "always" if entries[key].persistent else "boot", *words] for key, words in rows]
    header = ["hilbench-undo", str(FORMAT), boot_id]
    return "\n".join(shlex.join(words).replace("\n", " ") for words in [header, *lines])


def decode(text: str, boot_id: str) -> dict[str, Undo]:
    """The entries that still apply in this boot."""
    if not text.strip():
        return {}
    entries: dict[str, Undo] = {}
    try:
        (magic, version, recorded_boot), *lines = (shlex.split(line) for line in text.strip().splitlines())
        if (magic, version) != ("hilbench-undo", str(FORMAT)):
            raise ValueError(f"its format is '{magic} {version}'")
        for key, scope, op, *arguments in lines:
            if scope == "boot" and recorded_boot != boot_id:
                continue
            entry = entries.get(key, Undo(persistent=scope == "always"))
            if op == "note":
                entries[key] = replace(entry, note=arguments[0])
            else:
                entries[key] = replace(entry, steps=(*entry.steps, from_words(op, *arguments)))
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise DeviceError(
            f"the device's undo record cannot be read ({error}). Use the hilbench that wrote it, or drop it "
            "with `hilbench restore --forget`"
        ) from error
    return entries
