"""Do the changes that were made still hold? Many controls accept a value and then ignore or lose it."""

import fnmatch
from collections.abc import Iterator, Mapping, Sequence

from hilbench.device.answers import Answering
from hilbench.device.change import Change, Proof
from hilbench.device.steps import Await, AwaitProperty, Command, Read


def lapses(target: Answering, groups: Mapping[str, Sequence[Change]]) -> dict[str, str]:
    """What differs now, by the group's name, in one round trip. What cannot be read is not held against it."""
    proofs = [
        (name, proof) for name, group in groups.items() for change in group for proof in _proofs(change)
    ]
    queries = list(dict.fromkeys(proof.query for _, proof in proofs))
    answers = dict(zip(queries, target.apply(queries), strict=True))
    return {
        name: difference
        for name, proof in proofs
        if answers[proof.query].ok and (difference := proof.difference(answers[proof.query].text))
    }


def _proofs(change: Change) -> Iterator[Proof]:
    """Whatever a change waits for is a proof too."""
    yield from change.proofs
    for step in change.steps:
        if isinstance(step, Await):
            yield _matching(Read(step.path), step.path, step.pattern)
        elif isinstance(step, AwaitProperty):
            yield _matching(Command("getprop", step.name), step.name, step.pattern)


def _matching(query: Read | Command, name: str, pattern: str) -> Proof:
    return Proof(
        query, lambda text: None if fnmatch.fnmatchcase(text, pattern) else f"{name} reads '{text[:80]}'"
    )
