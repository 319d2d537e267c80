"""Any program as a workload: each launch is a sample, or each match in its output."""

import functools
import re
from collections.abc import Iterator

from hilbench.device.site import Launch, Site
from hilbench.inputs.units import parse_quantity
from hilbench.results.findings import finding
from hilbench.results.records import Finding
from hilbench.scenario.workload import SamplePattern, Workload
from hilbench.workloads.base import Outcome, Pace, Runtime, Transcript

_NUMBER = re.compile(r"(?:(?<![^\s=:(])-)?(?:\d+(?:\.\d+)?|(?<![\w.])\.\d+)(?:[eE][-+]?\d+)?")
# 1,234.5 or 2,5. These may as well be two columns, unless they stand between a label and a unit.
_WITH_COMMAS = re.compile(r"(?<![\d.,])(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+,\d+)(?![.,]?\d)")
_TIME_WITH_COMMAS = re.compile(rf"(?<=[ =:(]){_WITH_COMMAS.pattern}(?= ?(?:[mnuµμ]?s|m?sec|\w*seconds)\b)")
_IN_NUMBERS = frozenset("0123456789.,eE+-")
_LONGEST_NUMBER = 40


class CommandRuntime(Runtime):
    name = "command"
    keys = frozenset({"run", "samples", "files", "env", "batch"})
    required = ("run",)

    def paces(self, workload: Workload) -> bool:
        return workload.samples is None

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        return Launch(
            ("sh", "-c", str(workload.run)),
            env=workload.env,
            cwd=site.place(workload.files) if workload.files else None,
            repeat=workload.samples is None,
        )

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        if workload.samples is None or transcript.status != 0:
            # `compare` shows this as a difference from a run whose samples include a shell's start.
            return Outcome(software={"launch": "direct"} if transcript.info.get("launch") else {})
        return matched_samples(workload.samples, transcript.output, pace.warmup or 0)


def matched_samples(samples: SamplePattern, output: str, warmup: int) -> Outcome:
    try:
        times_ms = tuple(_times_ms(samples, output))
    except ValueError as error:
        return Outcome(failure=f"'{samples.pattern}' matched {error}")
    if not times_ms:
        return Outcome(unmeasured=f"nothing in the output matches '{samples.pattern}'")
    if len(times_ms) <= warmup:
        return Outcome(unmeasured=f"a warm-up of {warmup} leaves none of the {len(times_ms)} samples")
    return Outcome(samples_ms=times_ms[warmup:], findings=_doubts(samples, output))


def _doubts(samples: SamplePattern, output: str) -> tuple[Finding, ...]:
    for match, group in _matches(samples, output) if "," in output else ():
        if whole := _cut_at_comma(match, group, _WITH_COMMAS):
            message = (
                f"'{samples.pattern}' took '{match[group]}' from '{whole}'. If the comma separates columns, "
                "put it in the pattern. If it is part of the number, make the program print none (LC_ALL=C)."
            )
            return (finding("ambiguous-number", message),)
    return ()


def _times_ms(samples: SamplePattern, output: str) -> Iterator[float]:
    # Among millions of samples most texts recur, and can share one number.
    @functools.lru_cache(1 << 17)
    def parsed(text: str) -> float:
        try:
            time_ms = parse_quantity(text, {}, bare=samples.ms_per_unit)
        except ValueError as error:
            raise ValueError(f"something that is no time: {error}") from error
        if time_ms < 0:
            raise ValueError(f"a negative time: {time_ms:g} ms")
        return time_ms

    for match, group in _matches(samples, output):
        if whole := _cut_at_comma(match, group, _TIME_WITH_COMMAS) or _cut_number(match, group, _NUMBER):
            raise ValueError(
                f"only '{match[group]}' of the number '{whole}'. "
                "A group such as ([-+.0-9eE]+) takes all of a number that has no commas"
            )
        yield parsed(match[group])


def _matches(samples: SamplePattern, output: str) -> Iterator[tuple[re.Match[str], int]]:
    for match in re.finditer(samples.pattern, output, re.MULTILINE):
        # With alternatives in the pattern, only some of its groups take part in a match.
        yield match, next((number for number, text in enumerate(match.groups(), 1) if text), 0)


def _cut_at_comma(match: re.Match[str], group: int, numbers: re.Pattern[str]) -> str | None:
    """A pattern that deals with commas takes them for separators."""
    return None if "," in match.re.pattern or "," in match[0] else _cut_number(match, group, numbers)


def _cut_number(match: re.Match[str], group: int, numbers: re.Pattern[str]) -> str | None:
    """The number in the output of which `group` has only a part."""
    output, (start, end) = match.string, match.span(group)
    if _IN_NUMBERS.isdisjoint(output[start - 1 : start] + output[end : end + 1]):
        return None
    for number in numbers.finditer(output, max(start - _LONGEST_NUMBER, 0), end + _LONGEST_NUMBER):
        if number.start() < start < number.end() or number.start() < end < number.end():
            return number[0]
    return None
