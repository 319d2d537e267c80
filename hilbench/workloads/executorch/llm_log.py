"""The log of ExecuTorch's LLM runners, such as `llama_main`. It has each request's totals, and no token's own time."""

import re
from dataclasses import dataclass

from hilbench.results.records import Startup, Tokens
from hilbench.workloads.base import Outcome
from hilbench.workloads.logs import lines
from hilbench.workloads.logs.lines import COUNT, NUMBER
from hilbench.workloads.logs.reading import Reading, own_figures, stated

_OBSERVER = re.compile(r"PyTorchObserver\s*\{([^{}]*\}?)")
_FIELD = re.compile(r'"(\w+)"\s*:\s*(\d{1,18})\s*[,}]')
_COUNTS = re.compile(rf"Prompt Tokens:\s*({COUNT})\s+Generated Tokens:\s*({COUNT})")
_PEAK_MEMORY = re.compile(rf"RSS after finishing text generation: ({NUMBER}) MiB")


@dataclass(frozen=True)
class _Totals:
    prompt_tokens: int
    decoded_tokens: int  # without the first token, which the prefill gives
    load_ms: float | None
    prefill_ms: float | None
    first_token_ms: float | None
    decode_ms: float | None


def read(text: str) -> list[Reading]:
    """From the line of JSON. It goes to stdout, so logcat has only the same figures in words."""
    matches = list(_OBSERVER.finditer(text)) or list(_COUNTS.finditer(text))
    bounds = [0, *(match.start() for match in matches), len(text)]
    readings = []
    for place, match in enumerate(matches):
        before, after = text[bounds[place] : match.start()], text[match.start() : bounds[place + 2]]
        totals = _observed(match[1]) if match.re is _OBSERVER else _in_words(match, after)
        peak_mb = float(("0", *_PEAK_MEMORY.findall(before))[-1]) or None
        readings.append(_reading(totals, peak_mb))
    return readings


def _observed(line: str) -> _Totals:
    """Field by field, since the line may be cut off. A time that the runner did not take is 0."""
    fields = {key: int(value) for key, value in _FIELD.findall(line)}
    ms_per_unit = 1e3 / (fields.get("SCALING_FACTOR_UNITS_PER_SECOND") or 1000)

    def between(earlier: str, later: str) -> float | None:
        start, end = fields.get(f"{earlier}_ms", 0), fields.get(f"{later}_ms", 0)
        return (end - start) * ms_per_unit if 0 < start <= end else None

    return _Totals(
        fields.get("prompt_tokens", 0),
        fields.get("generated_tokens", 0),
        between("model_load_start", "model_load_end"),
        between("inference_start", "prompt_eval_end"),
        between("inference_start", "first_token"),
        between("prompt_eval_end", "inference_end"),
    )


def _in_words(counts: re.Match[str], text: str) -> _Totals:
    labels = (
        "Model Load Time",
        "Prompt evaluation",
        "Time to first generated token",
        r"Generated \d+ tokens",
    )
    load_ms, *others = (lines.number(rf"{label}:\s*({NUMBER}) \(seconds", text, 1e3) for label in labels)
    return _Totals(int(counts[1]), int(counts[2]), load_ms or None, *others)


def _reading(totals: _Totals, peak_mb: float | None) -> Reading:
    prompt, decoded = totals.prompt_tokens, totals.decoded_tokens
    startup, settings = Startup(init=totals.load_ms), stated(prompt_tokens=prompt or None)
    if totals.prefill_ms is None or totals.decode_ms is None:
        return Reading(None, Outcome(startup=startup), settings)
    decode_per_s = _per_second(decoded, totals.decode_ms)
    tokens = Tokens(
        prompt_tokens=prompt,
        generated_tokens=decoded,
        first_ms=own_figures(1, mean=totals.first_token_ms or totals.prefill_ms or None),
        next_ms=own_figures(decoded, mean=totals.decode_ms / decoded if decode_per_s else None),
        prefill_per_s=_per_second(prompt, totals.prefill_ms),
        decode_per_s=decode_per_s,
    )
    outcome = Outcome(
        reported=own_figures(1, mean=totals.prefill_ms + totals.decode_ms),
        reported_tokens=tokens,
        startup=startup,
        peak_memory_mb=peak_mb,
        metrics=stated(tokens_per_s=decode_per_s),
    )
    return Reading(None, outcome, settings)


def _per_second(tokens: int, time_ms: float) -> float | None:
    return 1e3 * tokens / time_ms if tokens and time_ms else None
