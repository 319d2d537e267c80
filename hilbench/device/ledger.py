"""Changes to a leased device, each written to its undo record before it is made."""

import contextlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from hilbench.device import undo
from hilbench.device.change import Change
from hilbench.device.steps import Await, Pause, Reinstate, Result, Step, Write, describe, is_wait, to_words
from hilbench.device.target import Layer, Target
from hilbench.device.undo import Undo
from hilbench.errors import DeviceError
from hilbench.transport.base import DeviceFullError

MAX_LOOKS = 4
_LIMITS = slice(2)  # a clock's survey begins with its floor and its ceiling

Outcomes = dict[str, list[tuple[Step, Result]]]


class Ledger:
    """One layer of the undo record. The way back from a change is worked out once, and kept for the run."""

    def __init__(self, target: Target, layer: Layer) -> None:
        self._target = target
        self._layer: Layer = layer
        self._stored = target.load_record(layer)
        self._saved: dict[str, Undo] = {}
        self._left_to_the_guard: set[str] = set()
        self.entries: dict[str, Undo] = {}
        self.unconfirmed: dict[str, str] = {}  # changes of the last `apply` that did not read back, by key

    def load(self) -> None:
        """Take over what the device's record has."""
        self.entries = undo.decode(self._stored, self._target.access.boot_id)
        self._saved |= self.entries

    def returns_to(self, changes: Iterable[Change]) -> None:
        """These changes are in force from another layer, so making them again is the way back."""
        self._saved |= {change.key: Undo(change.steps) for change in changes}

    def on_leaving(self, key: str, steps: Sequence[Step]) -> None:
        """Steps that `revert` passes over, so that the guard takes them as it leaves, for whatever reason."""
        self._left_to_the_guard.add(key)
        self._store(self.entries | {key: Undo(tuple(steps), persistent=True)})

    def apply(self, changes: Iterable[Change], notes: Mapping[str, str] | None = None) -> dict[str, str]:
        """Make the changes; once their state is saved, in two round trips. Returns why any failed, by key."""
        wanted = {change.key: change for change in changes}
        self._save([change for key, change in wanted.items() if key not in self._saved])
        failures = {key: "its present state cannot be read" for key in wanted if key not in self._saved}
        steps = {key: change.steps for key, change in wanted.items() if key not in failures}
        # The newest change is undone first.
        added = {key: self._saved[key] for key in reversed(steps) if key not in self.entries}
        self._store(added | self.entries | {key: Undo(note=note) for key, note in (notes or {}).items()})
        outcomes = self._carry_out(steps)
        # What was refused outright would be refused its undo too, which nothing could then confirm.
        needless = {
            key
            for key, entry in added.items()
            if not any(map(is_wait, entry.steps)) and _all_refused(outcomes[key])
        }
        self._strike(needless)
        failures |= _refusals(outcomes)
        self.unconfirmed = {
            key: f"{to_words(step)[1]} reads '{result.text[:80]}'"
            for key, pairs in outcomes.items()
            for step, result in pairs
            if not result.ok and key not in failures
        }
        return failures

    def revert(self, keys: Collection[str] | None = None) -> list[str]:
        """Undo these changes, or all. What cannot be undone stays in the record, and raises DeviceError."""
        wanted = set(self.entries if keys is None else keys) - self._left_to_the_guard
        chosen = {key: entry.steps for key, entry in self.entries.items() if key in wanted}
        outcomes = self._carry_out(chosen)
        stuck = {key: why for key, why in _refusals(outcomes).items() if not _is_back(outcomes[key])}
        self._strike(chosen.keys() - stuck.keys())
        if stuck:
            raise DeviceError(
                f"{self._target.address} could not be put back: {'; '.join(stuck.values())}. Try `hilbench "
                "restore` again, reboot the device, or give up on it with `hilbench restore --forget`"
            )
        return [key for key, steps in chosen.items() if steps]

    def forget(self) -> None:
        self._store({})

    def _strike(self, keys: Collection[str]) -> None:
        """On a full device the longer record stays, which does no harm: it undoes what is undone already."""
        self.entries = {key: entry for key, entry in self.entries.items() if key not in keys}
        with contextlib.suppress(DeviceFullError):
            self._store(self.entries)

    def _store(self, entries: dict[str, Undo]) -> None:
        text = undo.encode(entries, self._target.access.boot_id)
        if text != self._stored:
            self._target.store_record(self._layer, text)
        self._stored, self.entries = text, entries

    def _save(self, changes: Sequence[Change]) -> None:
        surveys = self._survey(changes)
        found = {}
        for change in changes:
            steps = change.undo(surveys[change.key])
            if steps is not None:
                found[change.key] = Undo(tuple(steps), change.persistent)
        # A node that shows the effective limit does not say whose it is. Its undo finds out, by releasing
        # the limit and reinstating it if it vanished, so that undo is tried now, while the answer holds.
        unsure = {
            key: entry for key, entry in found.items() if any(isinstance(s, Pause) for s in entry.steps)
        }
        if unsure:
            self._store(unsure | self.entries)
            trial = self._carry_out({key: entry.steps for key, entry in unsure.items()})
            found |= {key: replace(entry, steps=_decided(trial[key])) for key, entry in unsure.items()}
            self.entries |= {key: found[key] for key in unsure}
        self._saved |= found

    def _survey(self, changes: Sequence[Change]) -> dict[str, list[Result]]:
        """A limit that may be a passing one is watched until it has stood for a second."""
        earlier: dict[str, list[Result]] = {}
        for looks_left in reversed(range(MAX_LOOKS)):
            outcomes = self._carry_out({change.key: change.survey for change in changes})
            found = {key: [result for _, result in pairs] for key, pairs in outcomes.items()}
            unsure = [
                c
                for c in changes
                if c.may_be_passing(found[c.key]) and found[c.key][_LIMITS] != earlier.get(c.key)
            ]
            if not (unsure and looks_left):
                break
            earlier = {key: results[_LIMITS] for key, results in found.items()}
            self._target.sleep(1.0)
        return found

    def _carry_out(self, groups: Mapping[str, Sequence[Step]]) -> Outcomes:
        ordered = undo.in_order(groups)
        outcomes: Outcomes = {key: [] for key in groups}
        for (key, step), result in zip(
            ordered, self._target.apply([step for _, step in ordered]), strict=True
        ):
            outcomes[key].append((step, result))
        return outcomes


def _refusals(outcomes: Outcomes) -> dict[str, str]:
    """A wait that ran out is no refusal: a thermal cap can hide a limit that was set."""
    refusals: dict[str, str] = {}
    for key, pairs in outcomes.items():
        for step, result in pairs:
            if not result.ok and not is_wait(step):
                refusals.setdefault(
                    key, f"{describe(step)} was refused ({result.text[:200] or 'no reason given'})"
                )
    return refusals


def _all_refused(pairs: Sequence[tuple[Step, Result]]) -> bool:
    return not any(result.ok for step, result in pairs if not is_wait(step))


def _is_back(pairs: Sequence[tuple[Step, Result]]) -> bool:
    """A node that refuses every write was never changed either."""
    waits = [result.ok for step, result in pairs if is_wait(step)]
    return bool(waits) and all(waits)


def _decided(trial: Sequence[tuple[Step, Result]]) -> tuple[Step, ...]:
    """The undo without its question: a limit that vanished was the user's, and one that stayed was not."""
    if not all(result.ok for step, result in trial if not is_wait(step)):
        return tuple(step for step, _ in trial)
    steps: list[Step] = []
    for step, result in trial:
        if isinstance(step, Write | Await):
            steps.append(step)
        elif isinstance(step, Reinstate) and _vanished(step, result.text):
            steps.append(Write(step.path, step.value))
    return tuple(steps)


def _vanished(limit: Reinstate, shown: str) -> bool:
    """A limit that got tighter once released is a thermal one that moved meanwhile."""
    if not shown.isdecimal() or shown == "0":
        return shown != limit.value
    is_ceiling = "max" in limit.path.rpartition("/")[2]
    return int(shown) > int(limit.value) if is_ceiling else int(shown) < int(limit.value)
