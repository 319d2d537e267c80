"""What every report says of a run, each thing once, however many cases share it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hilbench.analysis.expectations import exit_code
from hilbench.errors import ExitCode, worst
from hilbench.inputs.units import format_ms
from hilbench.report.facts import Fact, facts_of
from hilbench.results.folder import Run
from hilbench.results.labels import EMULATED, case_labels, counted, device_label, listed, one_line
from hilbench.results.merge import missing_shards
from hilbench.results.records import CaseResult, ExpectationResult, Latency

FIT_HINT = (
    "To set these against the scheduler model: `hilbench model fit RUN -o PROFILE`, then `--profile PROFILE`."
)
PREDICTION_LABELS = {
    "estimate": "the profile was not fitted to this device",
    "circular": "the emulator times calls by the same model, so agreement proves nothing",
    "calibrated": "the profile was fitted to measurements",
}

_WEIGHTS = ("failed", "missed", "suspect", "inconclusive", "note", "met")
_MESSAGES_SHOWN = {"note": 2, "met": 2}
_MOST_MESSAGES = 30


@dataclass(frozen=True)
class Remark:
    """The findings of one code, or the expectations with one verdict. `weight` is severity or verdict."""

    code: str
    weight: str
    lines: Sequence[str]
    advice: str


@dataclass(frozen=True)
class Digest:
    title: str
    verdict: str
    outcome: str
    cautions: Sequence[str]
    labels: Sequence[str]
    remarks: Sequence[Remark]
    shared: Sequence[str]
    varying: dict[Fact, list[str]]  # a value for each case
    footnotes: Sequence[str]


def digest(run: Run) -> Digest:
    labels = case_labels(run.cases)
    devices = list(dict.fromkeys(device_label(case.device) for case in run.cases))
    devices = devices or [str(device.get("address")) for device in run.manifest.devices]
    facts = [facts_of(case) for case in run.cases]
    known = [own for own in facts if own]
    every = sorted(dict.fromkeys(fact for own in facts for fact in own), key=lambda fact: fact.rank)
    same = [fact for fact in every if len({own.get(fact) for own in known}) == 1]
    return Digest(
        title=one_line(f"{run.manifest.name} on {listed(devices) or 'no device yet'}"),
        verdict=_verdict(run),
        outcome=_outcome(run),
        cautions=cautions(run),
        labels=labels,
        remarks=_remarks(run.cases, labels),
        shared=[fact.spelt(known[0][fact]) for fact in same],
        varying={fact: [own.get(fact, "-") for own in facts] for fact in every if fact not in same},
        footnotes=list(_footnotes(run.cases)),
    )


def cautions(run: Run) -> list[str]:
    shards, shard = missing_shards(run.manifest), run.manifest.shard
    applies = {
        EMULATED: is_emulated(run),
        **{
            one_line(f"{d.get('address')} dropped out: {d.get('error')}"): d.get("error")
            for d in run.manifest.devices
        },
        f"Unfinished cases: {run.unfinished}. `run --resume` goes on with them.": run.unfinished,
        f"Missing shards: {', '.join(map(str, shards))}. Their cases are not in this run.": shards,
        f"This is shard {'/'.join(map(str, shard or ()))}. `hilbench merge` joins the shards.": shard,
    }
    return [text for text, it_does in applies.items() if it_does]


def is_incomplete(run: Run) -> bool:
    return bool(
        run.unfinished or missing_shards(run.manifest) or any(d.get("error") for d in run.manifest.devices)
    )


def is_emulated(run: Run) -> bool:
    return any(case.device.emulated for case in run.cases)


def latencies(case: CaseResult) -> list[tuple[str | None, Latency, float | None]]:
    """Each stream's name, latency and throughput. A case with one workload has one, without a name."""
    named: list[tuple[str | None, Latency, float | None]] = [
        (stream.name, stream.latency_ms, stream.throughput_per_s) for stream in case.streams
    ]
    return named or [(None, case.latency_ms, case.throughput_per_s)]


def describe_expectation(result: ExpectationResult) -> str:
    value = result.value if isinstance(result.value, str) else format_ms(result.value)
    return f"{result.metric} {result.bound}, measured {value}" + (
        f" ({result.reason})" if result.reason else ""
    )


def _verdict(run: Run) -> str:
    codes = [exit_code(run.cases, run.manifest.answers)]
    if is_incomplete(run):
        codes.append(ExitCode.INCONCLUSIVE)
    return {ExitCode.OK: "pass", ExitCode.FAILED: "failed"}.get(worst(codes), "inconclusive")


def _outcome(run: Run) -> str:
    tallies: dict[str, Counter[str]] = {
        "case": Counter(case.status for case in run.cases),
        "expectation": Counter(result.verdict for case in run.cases for result in case.expectations),
        "limit": Counter(
            "passed" if answer.passed else "failed"
            for answer in run.manifest.answers
            if answer.passed is not None
        ),
    }
    sentences = [
        f"{counted(tally.total(), noun)}: {', '.join(f'{count} {word}' for word, count in tally.most_common())}."
        for noun, tally in tallies.items()
        if tally
    ]
    return " ".join(sentences) or "No case has finished."


def _remarks(cases: Sequence[CaseResult], labels: Sequence[str]) -> list[Remark]:
    groups: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    advice = {}
    for case, label in zip(cases, labels, strict=True):
        for item in case.findings:
            groups[item.code, item.severity][item.message].append(label)
            advice[item.code] = item.advice
        for result in case.expectations:
            groups[result.verdict, result.verdict][describe_expectation(result)].append(label)
    remarks = []
    for (code, weight), messages in groups.items():
        lines = [
            text if len(own) == len(cases) else f"{listed(own)}: {text}" for text, own in messages.items()
        ]
        most = _MESSAGES_SHOWN.get(weight, _MOST_MESSAGES)
        if len(lines) > most + 1:
            lines[most:] = [f"and {sum(map(len, list(messages.values())[most:]))} more"]
        remarks.append(Remark(code, weight, lines, advice.get(code, "")))
    return sorted(remarks, key=lambda remark: _WEIGHTS.index(remark.weight))


def _footnotes(cases: Sequence[CaseResult]) -> Iterator[str]:
    timed = [case for case in cases if case.latency_ms.source]
    if any(case.latency_ms.source == "program" and case.latency_ms.p99 is None for case in timed):
        yield "Where the program gives no samples, P99 is at most its maximum."
    if any(case.latency_ms.source == "launches" for case in timed):
        yield "Each sample is from a launch of its own."
    if any(case.pacing or any(stream.pacing for stream in case.streams) for case in timed):
        yield "A paced call's latency counts from its scheduled time."
    if any(case.energy and case.energy.per_inference_mj and not case.energy.reliable for case in timed):
        yield "Energy marked ~ is unreliable: the case was short, or the device may have been charging."
    for label in dict.fromkeys(case.prediction["label"] for case in timed if case.prediction):
        meaning = PREDICTION_LABELS.get(label, "see the profile")
        yield f"Ratio is measured over predicted. The prediction is labelled {label}: {meaning}."
    if any(not (case.prediction or case.streams) and case.software.get("model_sha256") for case in timed):
        yield FIT_HINT
