"""JUnit XML: a test for each case and each experiment. Only what would exit with 0 passes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from xml.etree import ElementTree as xml

from hilbench.analysis.expectations import exit_code
from hilbench.errors import ExitCode
from hilbench.report.digest import describe_expectation, is_emulated
from hilbench.results.figures import figure_named, observed
from hilbench.results.folder import Run
from hilbench.results.labels import EMULATED, case_labels, printable
from hilbench.results.records import CaseResult

OUTCOMES = {ExitCode.FAILED: "failure", ExitCode.DEVICE: "error", ExitCode.INCONCLUSIVE: "error"}


@dataclass(frozen=True)
class JunitTest:
    """`outcome` is failure, error, skipped, or None for a pass."""

    name: str
    classname: str
    outcome: str | None
    message: str
    output: Sequence[str] = ()
    properties: Mapping[str, object] = field(default_factory=dict)
    seconds: float = 0.0


def render(run: Run) -> str:
    name = run.manifest.name
    tests = list(map(_case, run.cases, case_labels(run.cases)))
    for answer in run.manifest.answers:
        outcome = "failure" if answer.passed is False else "error" if answer.inconclusive else None
        tests.append(JunitTest(answer.experiment, name, outcome, answer.sentence, [answer.sentence]))
    if missing := run.gaps:
        tests.append(JunitTest("every case finished", name, "error", " ".join(missing)))
    elif all(case.status == "skipped" for case in run.cases):
        tests.append(JunitTest("something was measured", name, "error", "No case was measured."))
    return suite(name, run.manifest.created, is_emulated(run), tests)


def suite(name: str, created: str, emulated: bool, tests: Sequence[JunitTest]) -> str:
    outcomes = Counter(test.outcome for test in tests)
    totals = {
        "name": f"{name} (emulated)" if emulated else name,
        "tests": len(tests),
        "failures": outcomes["failure"],
        "errors": outcomes["error"],
        "time": f"{sum(test.seconds for test in tests):.3f}",
    }
    root = _element(None, "testsuites", totals)
    parent = _element(root, "testsuite", totals | {"skipped": outcomes["skipped"], "timestamp": created[:19]})
    _properties(parent, {"emulated": str(emulated).lower()})
    seen: Counter[tuple[str, str]] = Counter()
    for test in tests:
        # CI servers keep only one test of each name.
        seen[test.classname, test.name] += 1
        repeat = seen[test.classname, test.name]
        names = {"name": test.name + (f" ({repeat})" if repeat > 1 else ""), "classname": test.classname}
        element = _element(parent, "testcase", names | {"time": f"{test.seconds:.3f}"})
        _properties(element, test.properties)
        if test.outcome:
            _element(element, test.outcome, {"message": test.message}).text = printable(test.message)
        if output := [*([EMULATED] if emulated else []), *test.output]:
            _element(element, "system-out", {}).text = printable("\n".join(output))
    xml.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml.tostring(root, encoding="unicode")}\n'


def _case(case: CaseResult, label: str) -> JunitTest:
    latency, code = case.latency_ms, exit_code([case])
    skipped = case.status == "skipped" and code != ExitCode.DEVICE
    findings = [(item.severity != "note", f"{item.code}: {item.message}") for item in case.findings]
    expectations = [
        (each.verdict != "met", f"{each.verdict}: {describe_expectation(each)}") for each in case.expectations
    ]
    said = findings + expectations
    figures = {figure_named(name).csv_column: value for name, value in observed(case).items()}
    checks = {f"checks.{name}": check for name, check in case.checks}
    return JunitTest(
        label,
        case.name,
        "skipped" if skipped else OUTCOMES.get(code),
        "\n".join(text for counts, text in said if counts or case.status == "skipped") or case.status,
        [text for _, text in said],
        {"status": case.status, "device": case.device.address, "n": latency.n, **figures, **checks},
        (latency.n or 0) * (latency.mean or 0) / 1000,
    )


def _properties(parent: xml.Element, values: Mapping[str, object]) -> None:
    if values:
        element = _element(parent, "properties", {})
        for name, value in values.items():
            if value is not None:
                _element(element, "property", {"name": name, "value": value})


def _element(parent: xml.Element | None, tag: str, attributes: Mapping[str, object]) -> xml.Element:
    texts = {name: printable(value) for name, value in attributes.items()}
    return xml.Element(tag, texts) if parent is None else xml.SubElement(parent, tag, texts)
