"""`hilbench model predict`, `fit` and `arbitrate`."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Group, RenderableType

from hilbench.analysis.fit_sources import read_measurements
from hilbench.cli import new_app
from hilbench.cli.options import JsonOption, key_values, names_in, parsed, settings_in
from hilbench.cli.output import console, print_json, say
from hilbench.errors import InputError
from hilbench.formats import load_decoder, load_graph
from hilbench.formats.graph import Graph
from hilbench.formats.graph.decoder import NOT_A_DECODER, DecoderModel
from hilbench.hub import on_this_machine
from hilbench.inputs import units
from hilbench.inputs.document import Document
from hilbench.inputs.schema import validate
from hilbench.model.arbitration.debounce import debounced
from hilbench.model.arbitration.setup import load_setups
from hilbench.model.arbitration.simulation import simulate
from hilbench.model.arbitration.summary import summarise
from hilbench.model.compute import Compute, check_replaceable, dump_compute, load_compute
from hilbench.model.examples import find_example
from hilbench.model.fitting.fit import fit as fit_profile
from hilbench.model.generation import predict_generation
from hilbench.model.predict import POLICIES, policies_for
from hilbench.model.predict import predict as predict_plan
from hilbench.report.views.model import clients_view, events_csv, fit_view, generation_view, plans_view
from hilbench.results.folder import write_atomically
from hilbench.results.records import FORMAT
from hilbench.scenario.scheduler import Options
from hilbench.vocabulary import PRECISIONS
from hilbench.workloads.generating import GENERATED_TOKENS, PROMPT_TOKENS

app = new_app()


def _repeated(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False)


def _length(whose: str, default: int) -> Any:
    return typer.Option(min=1, metavar="N", help=f"{whose}, in tokens. Default: {default}.")


@app.callback(no_args_is_help=True)
def model() -> None:
    """Predict, fit and arbitrate with the reference scheduler model."""


@app.command()
def predict(
    model: Annotated[
        str, typer.Argument(help="An .onnx, .tflite, .param, .gguf or .yaml file, or a shipped table.")
    ],
    profile: Annotated[str, typer.Option(help="A shipped device's name, or a profile file.")],
    shape: Annotated[
        str | None,
        typer.Option(help="Width x height x channels, as 224x224x3, or by name, as sequence_length=32."),
    ] = None,
    prompt_tokens: Annotated[int | None, _length("Of a language model's prompt", PROMPT_TOKENS)] = None,
    generated_tokens: Annotated[int | None, _length("Of its answer", GENERATED_TOKENS)] = None,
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
    skin: Annotated[float, typer.Option(metavar="CELSIUS", help="The skin's temperature.")] = 25.0,
    settings: Annotated[
        list[str] | None, _repeated("--set", "KEY=VALUE", "A scheduler setting, as min_segment=4.")
    ] = None,
    layers: Annotated[bool, typer.Option("--layers", help="Show every layer.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show where a model's layers would run, and how long they would take.

    ```
    hilbench model predict net.onnx --profile rk3588 --policy npu
    hilbench model predict chat.gguf --profile rk3588 --policy cpu --prompt-tokens 512
    ```
    """
    compute = load_compute(profile)
    network = _network(
        find_example("models", on_this_machine(model)), shape, batch, bool(prompt_tokens or generated_tokens)
    )
    shares = {
        name.lower(): parsed("--clock", _share, value) for name, value in key_values("--clock", clock).items()
    }
    options = validate(Options, _settings(settings), Document(None, "--set", Path.cwd()))
    shared = {"clock_share": shares, "threads": threads, "skin_c": skin, "options": options}
    conditions: list[dict[str, Any]] = [
        {"policy": policy_name, "precision": precision_name, **shared}
        for policy_name in _names_or_all(policy, policies_for(compute.for_runtime(network.runtime)))
        for precision_name in _names_or_all(precision, PRECISIONS)
    ]
    if isinstance(network, DecoderModel):
        lengths = prompt_tokens or PROMPT_TOKENS, generated_tokens or GENERATED_TOKENS
        requests = [predict_generation(network, compute, *lengths, **each) for each in conditions]
        flops = sum(step.flops for step in requests[0].whole.layers)
        answers, view = [each.as_json() for each in requests], generation_view(network, requests, layers)
    else:
        plans = [predict_plan(network, compute, **each) for each in conditions]
        flops = network.flops
        answers, view = [each.as_json() for each in plans], plans_view(network, plans, layers)
    if as_json:
        several = {"plans": answers} if len(answers) > 1 else {}
        print_json({"model": network.name, "flops": flops, **answers[0], **several})
    else:
        _show(view)


def _network(path: Path, shape: str | None, batch: int, generates: bool) -> Graph | DecoderModel:
    """An ONNX decoder whose sizes are all known is a network like any other, until a length is given."""
    if not generates:
        try:
            return load_graph(
                path, parsed("--shape", units.parse_given_shape, shape) if shape else None, batch
            )
        except InputError:
            if shape or not load_decoder(path):
                raise
    if not (decoder := load_decoder(path)):
        raise InputError(f"{path}: {NOT_A_DECODER}, so it has no --prompt-tokens or --generated-tokens")
    if shape or batch > 1:
        raise InputError(
            "a language model is costed for one request at a time: leave out --shape and --batch"
        )
    return decoder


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
    check_replaceable(output)
    start = load_compute(base) if base else None
    if _loses_a_calibration(output, start):
        raise InputError(
            f"{output} holds a calibration, which would be lost. Write to another file, or add --base {output}"
        )
    read = read_measurements(sources)
    for reason in read.skipped:
        say(f"Skipped {reason}")
    result = fit_profile(read.usable, start)
    write_atomically(output, dump_compute(result.compute, output.stem))
    if as_json:
        print_json({"format": FORMAT, "profile": str(output), **result.as_json(), "skipped": read.skipped})
    else:
        _show(fit_view(result))
        say(f"Wrote {output}")


def _loses_a_calibration(output: Path, base: Compute | None) -> bool:
    kept = [unit.calibration for unit in base.probed_units] if base else []
    with contextlib.suppress(InputError):
        return output.is_file() and any(
            unit.calibration not in kept for unit in load_compute(output).probed_units
        )
    return False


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
    if events and events.resolve() == Path(file).resolve():
        raise InputError(f"{events} is an input; write to another file")
    setups = load_setups(file, _settings(settings) | ({"policy": policy} if policy else {}))
    variants, heard = [], {}
    for name, setup in setups.items():
        history = simulate(setup)
        clients = summarise(history)
        variants.append(
            {"name": name, "policy": setup.policy, "unit": setup.unit, "clients": list(map(asdict, clients))}
        )
        if events:
            heard[name] = history.events if raw else debounced(history.events, setup.debounce)
        if not as_json:
            _show(clients_view(name, setup, clients))
    if events:
        write_atomically(events, events_csv(heard))
    if as_json:
        print_json({"format": FORMAT, "simulated": True, "variants": variants})


def _show(view: Iterable[RenderableType]) -> None:
    console().print(Group(*view))


def _names_or_all(given: Sequence[str] | None, everything: Sequence[str]) -> Sequence[str | None]:
    """None stands for the default."""
    names = names_in(given)
    return everything if "all" in names else names or [None]


def _settings(given: Sequence[str] | None) -> dict[str, Any]:
    return {key.lower().replace("-", "_"): value for key, value in settings_in(given).items()}


def _share(text: str) -> float:
    return units.parse_quantity(text, {"%": 0.01})
