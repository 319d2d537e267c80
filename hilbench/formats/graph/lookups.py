"""Which of a model's inputs are token ids, and how many tokens each knows."""

from collections.abc import Iterable, Mapping


def rows_by_input(
    inputs: Iterable[str], lookups: Iterable[tuple[str, int]], copies: Mapping[str, str]
) -> dict[str, int]:
    """The rows of the smallest table that each input is looked up in.

    `lookups` are tensors of indices, each with its table's rows. `copies` has the source of each tensor that
    holds another's values, as after a reshape or a cast.
    """
    rows: dict[str, int] = {}
    for tensor, count in lookups:
        for _ in copies:  # a damaged file may go round in a circle
            if tensor not in copies:
                break
            tensor = copies[tensor]
        rows[tensor] = min(count, rows.get(tensor, count))
    return {name: rows[name] for name in inputs if rows.get(name, 0) > 0}
