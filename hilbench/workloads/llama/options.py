"""The `options` of `runtime: llama.cpp`, named after the flags of llama.cpp's own programs."""

import re
from collections.abc import Iterator, Mapping

from hilbench.inputs.names import unknown
from hilbench.workloads.logs.lines import first

_LEAST = {"ctx_size": 1, "batch_size": 1, "ubatch_size": 1, "n_gpu_layers": 0}
# ggml's numbers for them are part of the GGUF format.
_CACHE_TYPES = {
    "f32": 0,
    "f16": 1,
    "bf16": 30,
    "q8_0": 8,
    "q4_0": 2,
    "q4_1": 3,
    "iq4_nl": 20,
    "q5_0": 6,
    "q5_1": 7,
}
_CHOICES = {
    "flash_attn": {"auto": -1, "off": 0, "false": 0, "on": 1, "true": 1},
    "cache_type_k": _CACHE_TYPES,
    "cache_type_v": _CACHE_TYPES,
}
_LOGGED = {
    "ctx_size": r"\bn_ctx += (\d{1,9})",
    "batch_size": r"\bn_batch += (\d{1,9})",
    "ubatch_size": r"\bn_ubatch += (\d{1,9})",
    "flash_attn": r"\bflash_attn += (\w{1,20})",
    "cache_type_k": r"\bK \((\w{1,20})\):",
    "cache_type_v": r"\bV \((\w{1,20})\):",
}


def problems(options: Mapping[str, str]) -> Iterator[str]:
    for name, text in options.items():
        if name in _CHOICES:
            if text.lower() not in _CHOICES[name]:
                yield unknown(name, text, _CHOICES[name].keys() - {"true", "false"})
        elif name not in _LEAST:
            yield unknown("llama.cpp option", name, [*_LEAST, *_CHOICES])
        elif not re.fullmatch(r"[0-9]{1,7}", text) or int(text) < _LEAST[name]:
            yield f"{name} is a whole number from {_LEAST[name]} to 9,999,999, not '{text}'"


def numbers(options: Mapping[str, str]) -> dict[str, int]:
    """As the library's parameters hold them."""
    return {
        name: _CHOICES[name][text.lower()] if name in _CHOICES else int(text)
        for name, text in options.items()
    }


def in_effect(log: str) -> dict[str, str]:
    """What the library says that it uses. It rounds the sizes, and may overrule the rest."""
    return {name: value for name, pattern in _LOGGED.items() if (value := first(pattern, log))}


def overruled(options: Mapping[str, str], log: str) -> str | None:
    """Why the timings are not those that `options` asked for."""
    said = in_effect(log)
    for name in sorted(options.keys() & said.keys() & _CHOICES.keys()):
        value = {"enabled": "on", "disabled": "off"}.get(said[name], said[name])
        if _CHOICES[name].get(value) != numbers(options)[name] and options[name].lower() != "auto":
            return f"`options` has {name}: {options[name]}, and llama.cpp ran with {value}"
    return None
