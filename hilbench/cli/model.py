"""`hilbench model predict`, `fit` and `arbitrate`."""

import csv
import io
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from hilbench.cli import new_app
from hilbench.cli.output import JsonOption, console, print_json, say
from hilbench.errors import InputError
from hilbench.inputs import units
from hilbench.inputs.document import Document, parse_document
from hilbench.inputs.schema import validate
from hilbench.inputs.units import format_ms
from hilbench.model.arbitration.debounce import debounced
from hilbench.model.arbitration.setup import load_setups
from hilbench.model.arbitration.simulation import simulate
from hilbench.model.arbitration.summary import summarise
from hilbench.model.compute import PRECISIONS, Compute, dump_compute, load_compute
from hilbench.model.examples import find_example
from hilbench.model.fitting.fit import fit as fit_profile
from hilbench.model.fitting.runs import read_run
from hilbench.model.fitting.times import read_times
from hilbench.model.graphs import load_graph
from hilbench.model.options import Options
from hilbench.model.plan import Plan
from hilbench.model.predict import POLICIES, default_policy, policies_for
from hilbench.model.predict import predict as predict_plan
from hilbench.report import model_tables as tables
from hilbench.results.folder import write_atomically
from hilbench.results.labels import printable

FORMAT = 1
POOR_FIT_PERCENT = 25

app = new_app()

T = TypeVar("T")


def _repeated(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False)


@app.callback(no_args_is_help=True)
def model() -> None:
    """Predict, fit and arbitrate with the reference scheduler model."""


@app.command()
def predict(
    model: Annotated[
        str, typer.Argument(help="An .onnx, .tflite, .param or .yaml file, or a shipped table.")
    ],
    profile: Annotated[str, typer.Option(help="A shipped device's name, or a profile file.")],
    shape: Annotated[str | None, typer.Option(help="Width x height x channels, as 224x224x3.")] = None,
    policy: Annotated[
        list[str] | None, _repeated("--policy", "NAMES", f"{', '.join(POLICIES)}; several, or all.")
    ] = None,
    precision: Annotated[
        list[str] | None, _repeated("--precision", "NAMES", f"{', '.join(PRECISIONS)}; several, or all.")
    ] = None,
    batch: Annotated[int, typer.Option(min=1, help="Items in one call.")] = 1,
    threads: Annotated[int | None, typer.Option(min=1, max=4096, help="CPU threads.")] = None,
    clock: Annotated[
        list[str] | None, _repeated("--clock", "UNIT=SHARE", "A share of the top clock, as gpu=50%.")
    ] = None,
    skin: Annotated[float, typer.Option(help="Skin temperature in degrees C.")] = 25.0,
    settings: Annotated[
        list[str] | None, _repeated("--set", "KEY=VALUE", "A scheduler setting, as min_segment=4.")
    ] = None,
    layers: Annotated[bool, typer.Option("--layers", help="Show every layer.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show where a model's layers would run, and how long they would take.

    ```
    hilbench model predict net.onnx --profile rk3588 --policy npu
    ```
    """
    compute = load_compute(profile)
    graph = load_graph(
        find_example("models", model), _parsed("--shape", units.parse_shape, shape) if shape else None, batch
    )
    shares = {name: _parsed("--clock", _share, value) for name, value in _pairs("--clock", clock).items()}
    options = validate(Options, _settings(settings), Document(None, "--set", Path.cwd()))
    plans = [
        predict_plan(
            graph,
            compute,
            policy=policy_name,
            precision=precision_name,
            clock_share=shares,
            threads=threads,
            skin_c=skin,
            options=options,
        )
        for policy_name in _names(policy, policies_for(compute)) or [default_policy(compute)]
        for precision_name in _names(precision, PRECISIONS) or [graph.precision or "fp32"]
    ]
    if as_json:
        several = {"plans": [plan.as_json() for plan in plans]} if len(plans) > 1 else {}
        print_json({"model": graph.name, "flops": graph.flops, **plans[0].as_json(), **several})
        return
    _show(
        f"{graph.name}: {graph.flops / 1e9:.3g} GFLOP, {graph.weight_elements / 1e6:.3g} million weights", ""
    )
    for plan in plans if layers or len(plans) == 1 else ():
        console().print(tables.layers(plan) if layers else tables.segments(plan))
        _show("", *_totals(plan, batch), "")
    if len(plans) > 1:
        console().print(tables.comparison(plans), "")
    _show(*dict.fromkeys(note for plan in plans for note in _notes(plan, graph.custom_ops)))


@app.command()
def fit(
    sources: Annotated[
        list[Path],
        typer.Argument(help="CSV files (model, shape, unit, latency_ms) or run folders, all of one device."),
    ],
    output: Annotated[Path, typer.Option("-o", "--output", help="The profile to write.")],
    base: Annotated[str | None, typer.Option(help="A profile to start from, for its other units.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Calibrate a profile from measured latencies, and state its cross-validated error.

    ```
    hilbench model fit times.csv -o my-phone.yaml
    ```
    """
    _refuse_overwriting(output, sources)
    batches = [read_run(source) if source.is_dir() else read_times(source) for source in sources]
    skipped = [reason for batch in batches for reason in batch.skipped]
    for reason in skipped:
        say(f"Skipped {reason}")
    result = fit_profile(
        [item for batch in batches for item in batch.usable], load_compute(base) if base else None
    )
    write_atomically(output, dump_compute(result.compute, output.stem))
    if as_json:
        print_json({"format": FORMAT, "profile": str(output), **result.as_json(), "skipped": skipped})
        return
    console().print(tables.checks(result.checks), "")
    _show(*_calibrations(result.compute), f"Wrote {output}")


@app.command()
def arbitrate(
    file: Annotated[
        str, typer.Argument(help="An arbitration file, or a shipped one such as camera-and-llm.")
    ],
    policy: Annotated[str | None, typer.Option(help="status-quo, turn-taking or budget.")] = None,
    settings: Annotated[
        list[str] | None, _repeated("--set", "KEY=VALUE", "Replace a key of the file, as duration=5s.")
    ] = None,
    events: Annotated[Path | None, typer.Option(help="Write the event log to this CSV file.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Log every work event, without debouncing.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Simulate several apps that share one NPU.

    ```
    hilbench model arbitrate camera-and-llm
    ```
    """
    if events:
        _refuse_overwriting(events, [Path(file)])
    log = io.StringIO()
    writer = csv.writer(log, lineterminator="\n")
    writer.writerow(["format", "variant", "time_us", "client", "uid", "job", "event", "reason"])
    variants = []
    for name, setup in load_setups(
        file, _settings(settings) | ({"policy": policy} if policy else {})
    ).items():
        history = simulate(setup)
        clients = summarise(history)
        variants.append(
            {"name": name, "policy": setup.policy, "unit": setup.unit, "clients": list(map(asdict, clients))}
        )
        if events:
            heard = history.events if raw else debounced(history.events, setup.debounce)
            writer.writerows((FORMAT, name, *event) for event in heard)
        if not as_json:
            _show(f"{name}: {setup.unit}, {setup.policy}, {setup.duration / 1e6:g} s simulated; times in ms")
            console().print(tables.clients(clients), "")
    if events:
        write_atomically(events, log.getvalue())
    if as_json:
        print_json({"format": FORMAT, "simulated": True, "variants": variants})


def _totals(plan: Plan, batch: int) -> list[str]:
    per_item = f", {format_ms(plan.latency_ms / batch)} ms an item" if batch > 1 else ""
    lines = [
        f"{plan.policy}, {plan.precision}: {format_ms(plan.latency_ms)} ms ({plan.label}){per_item}",
        f"Hand-offs take {format_ms(plan.handoff_ms)} ms; DDR is {plan.busy['ddr']:.0%} busy.",
    ]
    if plan.compile_ms:
        lines.append(
            f"Compiling takes {format_ms(plan.compile_ms)} ms, or {format_ms(plan.cached_compile_ms)} ms from a cache."
        )
    return lines


def _notes(plan: Plan, custom_ops: Sequence[str]) -> list[str]:
    notes = [
        f"The {unit} has no {plan.precision}, and runs in {native}."
        for unit, native in plan.precisions.items()
        if native != plan.precision
    ]
    if refused := [op for op in plan.unsupported if op not in custom_ops]:
        notes.append(f"Left to the CPU by {plan.policy}: {', '.join(refused)}")
    if custom_ops:
        notes.append(f"Unknown, so costed as custom operators on the CPU: {', '.join(custom_ops)}")
    if plan.lower_bound_ms is not None and plan.lower_bound_ms < plan.latency_ms:
        notes.append(
            f"optimal, {plan.precision}: the best found; no plan is below {format_ms(plan.lower_bound_ms)} ms."
        )
    if not plan.calibrated:
        notes.append("An estimate: `hilbench model fit` calibrates a profile from measurements.")
    return notes


def _calibrations(compute: Compute) -> list[str]:
    lines = []
    for name, unit in compute.units.items():
        if unit.calibration is None:
            lines.append(f"{name}: not measured, so an estimate")
        elif (error := unit.calibration.error_percent) is None:
            lines.append(f"{name}: one network, so the error on others is unknown")
        else:
            lines.append(
                f"{name}: median error {error:.1f}%, leaving out each of {unit.calibration.networks} networks in turn"
            )
            if error > POOR_FIT_PERCENT:
                lines.append(
                    "That is poor. Add networks, or check that each latency timed the whole inference."
                )
        if unit.calibration and unit.calibration.emulated:
            lines.append(f"{name}: fitted to emulated numbers, which say nothing of a real device")
    return lines


def _show(*lines: str) -> None:
    for line in lines:
        console().print(printable(line))


def _names(given: Sequence[str] | None, everything: Sequence[str]) -> list[str]:
    names = [name for text in given or () for name in text.lower().replace(",", " ").split()]
    return list(everything if "all" in names else dict.fromkeys(names))


def _pairs(flag: str, given: Sequence[str] | None) -> dict[str, str]:
    parts = [text.partition("=") for text in given or ()]
    for key, _, value in parts:
        if not (key.strip() and value.strip()):
            raise InputError(f"{flag}: '{key}' is not KEY=VALUE")
    return {key.strip().lower(): value for key, _, value in parts}


def _settings(given: Sequence[str] | None) -> dict[str, Any]:
    """Each value is YAML, so that it can be a list or a mapping."""
    pairs = _pairs("--set", given).items()
    return {
        key.replace("-", "_"): parse_document(value, f"--set {key}", Path.cwd()).data for key, value in pairs
    }


def _share(text: str) -> float:
    return units.parse_quantity(text, {"%": 0.01})


def _parsed(flag: str, parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from error


def _refuse_overwriting(output: Path, inputs: Sequence[Path]) -> None:
    if any(output.resolve() == path.resolve() for path in inputs):
        raise InputError(f"{output} is an input; write to another file")
