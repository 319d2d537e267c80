"""Values of `env` that must be neither stored nor printed, since run folders and CI logs are passed on."""

import functools
import hashlib
import re
from collections.abc import Callable, Iterator, Set
from typing import Any

MASK = "<masked secret>"
FROM_HOST = "from_host"  # in place of a value: the host's variable that has it

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|KEY")
# Words that hold one of those by chance, and numbers of tokens. The rest of the name may still say secret.
_PLAIN_WORD = re.compile(
    r"TOKENI[SZ]|SECRETAR|KEY_?(BOARD|FRAME|POINT|WORD)|KEY(MAP|PAD)|TOKENS?_PER_"
    r"|(?<![A-Z])((MON|DON|TUR|HOC|JOC|WHIS|HOT)KEY"
    r"|(MAX|MIN|NUM|N|NEW|TOTAL|PROMPT|INPUT|OUTPUT|GEN|GENERATED|PREFILL|DECODE|DRAFT|BATCH|BATCHED"
    r"|CONTEXT|CTX|WARMUP)_?TOKENS)"
)
# A language model's tokens, a cache's keys, and what only describes a secret.
_PLAIN_NAME = re.compile(
    r"((\b|_)(MAX|MIN|NUM|N|PER|FIRST|NEXT|BOS|EOS|PAD|UNK|STOP)_?TOKEN|(CACHE|SORT|PUBLIC)_?KEY)\b"
    r"|_(COUNT|LEN|LENGTH|SIZE|LIMIT|BUDGET|BITS|DIM|TYPE|FILE|PATH|DIR)\b|TOKEN_IDS?\b"
)
_SHORTEST_IN_TEXT = 8  # a shorter value would match by chance
# Where a secret can turn up again. Names and paths are left alone, since cases and files are found by them.
_FREE_TEXT = {"env", "params", "run", "args", "options", "extras", "hooks", "chamber", "evidence", "error"}

Keys = tuple[str, ...]

_known: list[str] = []  # to this process, longest first


@functools.lru_cache(4096)
def is_secret(name: str) -> bool:
    """Whether a variable's name says token, key, secret or password."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper()
    return bool(_SECRET_NAME.search(_PLAIN_WORD.sub("_", words))) and not _PLAIN_NAME.search(words)


def remember(value: str) -> None:
    """From now on, `without_secrets` masks it."""
    if len(value) >= _SHORTEST_IN_TEXT and value not in _known and not has_mask(value):
        _known.insert(sum(len(other) > len(value) for other in _known), value)


def without_secrets(text: str) -> str:
    for value in _known:
        text = text.replace(value, MASK)
    return text


def has_mask(text: str) -> bool:
    return MASK.removesuffix(">") in text


def masked(data: Any) -> Any:
    """A scenario or a case's settings as plain data, without its secrets. They are remembered."""
    return _replaced(data, lambda name, value: MASK)


def masked_params(params: dict[str, Any]) -> dict[str, Any]:
    """A swept secret's mask has six digits of its digest, which tell its cases apart."""

    def mask(name: str, value: str) -> str:
        digits = hashlib.sha256(value.encode(errors="replace")).hexdigest()[:6]
        return value if has_mask(value) else MASK.replace(">", f" {digits}>")

    shown: dict[str, Any] = _replaced(params, mask, free_text=frozenset())
    return shown


def left_to_the_host(scenario: Any) -> Any:
    """A scenario that can be passed on and still runs: each secret comes from the host's variable of its name."""
    return _replaced(scenario, lambda name, value: {FROM_HOST: name})


def texts(data: Any, keys: Keys = ()) -> Iterator[tuple[Keys, str]]:
    """Each text in plain data, with the keys that lead to it."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield from texts(value, (*keys, *str(key).split(".")))
    elif isinstance(data, list):
        for value in data:
            yield from texts(value, keys)
    elif isinstance(data, str):
        yield keys, data


def _holds_secret(keys: Keys) -> bool:
    return len(keys) > 1 and keys[-2].lower() == "env" and is_secret(keys[-1])


def _replaced(data: Any, stand_in: Callable[[str, str], object], free_text: Set[str] = _FREE_TEXT) -> Any:
    for keys, text in texts(data):
        if _holds_secret(keys):
            remember(text)

    def visit(value: Any, keys: Keys) -> Any:
        if isinstance(value, dict):
            return {key: visit(item, (*keys, *str(key).split("."))) for key, item in value.items()}
        if isinstance(value, list):
            return [visit(item, keys) for item in value]
        if _holds_secret(keys) and value not in ("", None):
            return stand_in(keys[-1], str(value))
        if _known and isinstance(value, str) and not free_text.isdisjoint(map(str.lower, keys)):
            return without_secrets(value)
        return value

    return visit(data, ())
