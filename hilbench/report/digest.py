"""What every report says of a run, each thing once, however many cases share it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hilbench.report import backends, tokens
from hilbench.report.choice import Choice, choice_in
from hilbench.report.facts import Fact, facts_of
from hilbench.report.headline import Headline, headline
from hilbench.report.interval_notes import interval_notes
from hilbench.report.naming import about, once_each
from hilbench.report.tail import tail_lines
from hilbench.results.figures import figure_named
from hilbench.results.findings import CATALOGUE
from hilbench.results.folder import Run
from hilbench.results.labels import EMULATED, case_labels, counted, device_label, listed, one_line
from hilbench.results.records import CaseResult, ExpectationResult, Finding
from hilbench.results.samples import was_measured

FIT_HINT = "There is no prediction, since the device has no profile. `hilbench calibrate` measures one."
LIKELY_RANGE = "Nine in ten P50s should lie in their prediction's likely range."
FITTED_TO_IT = (
    "The profile was fitted to this very model, so its ratio says nothing of the prediction's accuracy."
)
PREDICTION_LABELS = {
    "estimate": "the profile was not fitted to this device",
    "circular": "the emulator times calls by the same model, so agreement proves nothing",
    "rough": "the fit was poor, or much of this model lies outside what was measured",
    "calibrated": "the profile was fitted to measurements",
}

_WEIGHTS = ("failed", "missed", "suspect", "inconclusive", "note")
_MOST_NOTES, _MOST_MESSAGES, _MOST_LIMITS = 2, 10, 4
_FIGURE = re.compile(r"(?<![\w.])\d[\d.,]*")  # but not the digits of a name, as in cpu4
# Their words vary with the counts, but not their substance.
_WORDED_BY_FIGURES = ("few-samples", "latency-step")


@dataclass(frozen=True)
class Message:
    """`cases` are places in the run's list of cases."""

    text: str
    cases: Sequence[int]


@dataclass(frozen=True)
class Remark:
    """The findings of one code, or the missed or inconclusive expectations. `weight` is severity or verdict."""

    code: str
    weight: str
    shown: Sequence[Message]
    more: Sequence[Message]
    advice: str
    is_general: bool  # a note that every case has in the same words, but for its figures

    @property
    def more_cases(self) -> int:
        return sum(len(message.cases) for message in self.more)

    def lines(self, labels: Sequence[str]) -> list[str]:
        if self.is_general and self.more:
            [example] = self.shown
            return [f"In every case, with its own figures. For {labels[example.cases[0]]}: {example.text}"]
        lines = [about(each.text, [labels[at] for at in each.cases], len(labels)) for each in self.shown]
        return [*lines, f"and {self.more_cases} more"] if self.more else lines


@dataclass(frozen=True)
class Digest:
    title: str
    headline: Headline
    best_backends: Sequence[str]  # a sentence for each device, where the cases differ in nothing else
    choice: Choice | None
    cautions: Sequence[str]
    labels: Sequence[str]
    tail: Sequence[str]  # why P99 is high
    remarks: Sequence[Remark]
    shared: Sequence[str]
    varying: dict[Fact, list[str]]  # a value for each case
    latency_notes: Sequence[str]
    fact_notes: Sequence[str]

    def own_findings(self, case: CaseResult) -> list[Finding]:
        """Without the notes that every case has, or any finding if it is the only case."""
        if len(self.labels) == 1:
            return []
        general = {(remark.code, remark.weight) for remark in self.remarks if remark.is_general}
        return [item for item in case.findings if (item.code, item.severity) not in general]


def digest_run(run: Run) -> Digest:
    devices = list(dict.fromkeys(device_label(case.device) for case in run.cases))
    devices = devices or [str(device.get("address")) for device in run.manifest.devices]
    where = counted(len(devices), "device") if len(devices) > 1 else listed(devices) or "no device yet"
    labels = case_labels(run.cases)
    facts = [facts_of(case) for case in run.cases]
    known = [own for own in facts if own]
    every = sorted(dict.fromkeys(fact for own in facts for fact in own), key=lambda fact: fact.rank)
    same = [fact for fact in every if len({own.get(fact) for own in known}) == 1]
    timed = [case for case in run.cases if case.latency_ms.source]
    return Digest(
        title=one_line(f"{run.manifest.name} on {where}"),
        headline=headline(run),
        best_backends=[
            one_line(device + backends.best(own)) for device, own in backends.by_device(run.cases).items()
        ],
        choice=choice_in(run),
        cautions=_cautions(run),
        labels=labels,
        tail=tail_lines(run.cases, labels),
        remarks=_remarks(run.cases),
        shared=[fact.spelt(known[0][fact]) for fact in same],
        varying={fact: [own.get(fact, "-") for own in facts] for fact in every if fact not in same},
        latency_notes=[*interval_notes(run, labels), *_latency_notes(timed)],
        fact_notes=[*_fact_notes(timed), *_prediction_limits(run.cases, labels)],
    )


def is_emulated(run: Run) -> bool:
    return any(case.device.emulated for case in run.cases)


def describe_expectation(result: ExpectationResult) -> str:
    """With digits enough to show a narrow miss."""
    value = result.value
    if isinstance(value, int | float):
        value = figure_named(result.metric).with_unit(f"{float(f'{value:.5g}'):.10g}")
    reason = f" ({result.reason})" if result.reason else ""
    return f"{result.metric} {result.bound}, {f'measured {value}' if value else 'not measured'}{reason}"


def _cautions(run: Run) -> list[str]:
    cautions = [*([EMULATED] if is_emulated(run) else []), *run.gaps]
    if shard := run.manifest.shard:
        cautions.append(f"This is shard {shard[0]}/{shard[1]}. `hilbench merge` joins the shards.")
    return cautions


def _remarks(cases: Sequence[CaseResult]) -> list[Remark]:
    groups: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    advice: dict[tuple[str, str], str] = {}
    for at, case in enumerate(cases):
        for item in case.findings:
            groups[item.code, item.severity][item.message].append(at)
            advice[item.code, item.severity] = item.advice
        for result in case.expectations:
            if result.verdict != "met":
                groups[result.verdict, result.verdict][describe_expectation(result)].append(at)
    measured = {at for at, case in enumerate(cases) if was_measured(case)}
    remarks = []
    for (code, weight), by_text in groups.items():
        messages = [Message(text, own) for text, own in by_text.items()]
        noted = [at for message in messages for at in message.cases]
        is_on_all = len(measured) > 1 and sorted(noted) == sorted(measured)
        is_alike = code in _WORDED_BY_FIGURES or len({_FIGURE.sub("", text) for text in by_text}) == 1
        is_general = weight == "note" and is_on_all and is_alike
        if is_general and len(messages) == 1:  # naming the cases would only leave out the skipped ones
            messages = [Message(messages[0].text, range(len(cases)))]
        most = _MOST_NOTES if weight == "note" else _MOST_MESSAGES
        if len(messages) == most + 1:  # "and 1 more" would take its line
            most += 1
        cut = 1 if is_general else most
        remarks.append(
            Remark(code, weight, messages[:cut], messages[cut:], advice.get((code, weight), ""), is_general)
        )
    return sorted(remarks, key=_gravest_first)


def _gravest_first(remark: Remark) -> tuple[int, bool]:
    """Throttling that a scenario allows still goes before the everyday notes."""
    usual_severity, _ = CATALOGUE.get(remark.code, ("note", ""))
    return _WEIGHTS.index(remark.weight), usual_severity == "note"


def _latency_notes(timed: Sequence[CaseResult]) -> Iterator[str]:
    if any(case.tokens for case in timed):
        yield tokens.NOTE
    if any(case.latency_ms.source == "program" and case.latency_ms.p99 is None for case in timed):
        yield "Where the program gives no samples, P99 is at most its maximum."
    if any(case.latency_ms.source == "launches" for case in timed):
        yield "Each sample is from a launch of its own."
    if any(case.pacing or any(stream.pacing for stream in case.streams) for case in timed):
        yield "A paced call's latency counts from its scheduled time."


def _fact_notes(timed: Sequence[CaseResult]) -> Iterator[str]:
    if any(case.energy and case.energy.per_inference_mj and not case.energy.reliable for case in timed):
        yield "Energy marked ~ is unreliable: a short case, or a device that may be charging."
    for label in dict.fromkeys(case.prediction["label"] for case in timed if case.prediction):
        meaning = PREDICTION_LABELS.get(label, "see the profile")
        yield f"The prediction is labelled {label}: {meaning}."
    reasons = dict.fromkeys(filter(None, (case.no_prediction for case in timed)))
    if reasons:
        yield one_line(f"No prediction: {listed([reason.rstrip('.') for reason in reasons])}.")
    elif any(not (case.prediction or case.streams) and case.software.get("model_sha256") for case in timed):
        yield FIT_HINT


def _prediction_limits(cases: Sequence[CaseResult], labels: Sequence[str]) -> Iterator[str]:
    """How far to trust the predictions, each reason once."""
    predicted = [
        (label, case.prediction) for label, case in zip(labels, cases, strict=True) if case.prediction
    ]
    if any(each.get("interval_ms") for _, each in predicted):
        yield LIKELY_RANGE
    if fitted := [label for label, each in predicted if each.get("fitted_to_this_case")]:
        yield about(FITTED_TO_IT, fitted, len(cases))
    reasons = (
        (label, f"It lies outside what was probed. {reason}")
        for label, each in predicted
        for reason in each.get("outside", ())
    )
    outside = once_each(reasons, len(cases))
    yield from map(one_line, outside[:_MOST_LIMITS])
    if len(outside) > _MOST_LIMITS:
        yield "The JSON report has more that lies outside, under `prediction.outside`."
