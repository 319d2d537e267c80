"""The scenario that a model file stands for: `run MODEL` measures it, and `init` writes it down."""

import contextlib
import functools
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hilbench.errors import InputError
from hilbench.formats import FORMATS, format_of, stored_precision
from hilbench.hub import hub_file, on_this_machine, source_of
from hilbench.inputs.document import Document, parse_document
from hilbench.inputs.names import unknown
from hilbench.inputs.text import MIB
from hilbench.inputs.units import format_shape, parse_given_shape
from hilbench.scenario.load import Scenario, scenario_from
from hilbench.scenario.workload import OutputCheck, Workload
from hilbench.vocabulary import UNITS
from hilbench.workloads import reference, runtime_named
from hilbench.workloads.usual_request import usual_request

MODEL_SUFFIXES = tuple(suffix for suffix, each in FORMATS.items() if each.module != "table")
_OTHER_MODELS = (".bin", ".h5", ".keras", ".mlmodel", ".pb", ".pt", ".pth", ".safetensors", ".task")

_ADVICE = """
# Without counts, hilbench warms up until steady and measures until P99 is bounded.
# measure: {warmup: 10, iterations: 700}

# On a rooted device. `hilbench inspect` shows its clocks; top CPU clocks throttle within seconds.
# lock: {cpu: 75%, gpu: max, ddr: max}

# A miss exits 1. `hilbench tune FILE --for p99` finds the best setting that meets it.
# expect: {p99: "<= 20ms"}
"""

_ADVICE_FOR_DECODERS = """
# A call is one request. Without counts, one warms up and eleven or more are measured, for a minute at most.
# measure: {warmup: 1, iterations: 20}

# To find the speed that is left once the device is hot:
# experiment: soak

# A miss exits 1. These keep ahead of a reader. `hilbench tune FILE --for decode_per_s` finds the best setting.
# expect: {first_token_p50: "<= 2s", next_token_p99: "<= 200ms", decode_per_s: ">= 10"}
"""


def model_named(name: str | Path) -> Path | None:
    """The model file, if `name` is one and not a scenario. ncnn's weights stand for the .param beside them."""
    path = Path(name)
    if on_the_hub := hub_file(name):
        if Path(on_the_hub.path).suffix.lower() not in MODEL_SUFFIXES:  # which may be gigabytes to download
            raise _unloadable(on_the_hub)
        return on_this_machine(name)
    if path.suffix.lower() == ".bin" and path.with_suffix(".param").is_file():
        return path.with_suffix(".param")
    if exported := _only_model_in(path):
        return exported
    # Any other model is refused as one, not as a faulty scenario.
    is_large = not format_of(path) and os.path.isfile(path) and path.stat().st_size > 4 * MIB
    return path if is_large or path.suffix.lower() in (*MODEL_SUFFIXES, *_OTHER_MODELS) else None


def _unloadable(model: object) -> InputError:
    return InputError(f"{model}: no runtime loads this. Known endings: {', '.join(MODEL_SUFFIXES)}")


def _only_model_in(folder: Path) -> Path | None:
    """Optimum and onnxruntime-genai export a folder, and that is what their own programs are given."""
    if not any(os.path.isfile(folder / name) for name in ("genai_config.json", "config.json")):
        return None
    models = sorted(folder.glob("*.onnx"))
    if len(models) > 1:
        raise InputError(
            f"{folder} has several models, so name one: {', '.join(each.name for each in models)}"
        )
    return models[0] if models else None


@dataclass(frozen=True)
class Starter:
    """Without `backends`, each unit is tried, and skipped where the device lacks it."""

    model: Path
    emulated: bool
    backends: Sequence[str] = ()
    shape: str | None = None
    threads: int | None = None
    program: Path | None = None
    prompt_tokens: int | None = None
    generated_tokens: int | None = None

    def __post_init__(self) -> None:
        if not self.model.is_file():
            raise InputError(f"there is no file {self.model}")
        if not (format_of(self.model) if self.emulated else self.model.suffix.lower() in MODEL_SUFFIXES):
            raise _unloadable(self.model)

    def scenario(self) -> Scenario:
        """A mistake in it is put down to the model, since the user has seen no lines."""
        data = parse_document(self.text(Path.cwd()), str(self.model), Path.cwd()).data
        return scenario_from(Document(data | {"name": self.model.stem}, str(self.model), Path.cwd()))

    def text(self, folder: Path, device: str | None = None) -> str:
        """For a file in `folder`."""
        lines = [
            "format: 1",
            *([f"device: {_quoted(device)}  # -d overrules it"] if device else []),
            "",
            "workload:",
            *(f"  {line}" for line in self._workload(folder)),
            "",
            "sweep:",
            f"  workload.backend: [{', '.join(map(_quoted, self.tried_backends()))}]",
            "  # workload.threads: [1, 2, 4]",
            *["  # workload.prompt_tokens: [32, 128, 512]"] * bool(self._request),
        ]
        return "\n".join(lines) + "\n" + (_ADVICE_FOR_DECODERS if self._request else _ADVICE)

    @functools.cached_property
    def _request(self) -> tuple[int, int] | None:
        """A shape asks for single calls, even of a decoder."""
        lengths = self.prompt_tokens, self.generated_tokens
        return None if self.shape and not any(lengths) else usual_request(self.model, *lengths)

    @property
    def _runtime(self) -> str:
        return FORMATS[self.model.suffix.lower()].runtime

    def _workload(self, folder: Path) -> Iterator[str]:
        yield f"runtime: {self._runtime}"
        if source := source_of(self.model):
            yield f"model: {_quoted(source)}"
        else:
            yield f"model: {_quoted(_seen_from(folder, self.model))}  # relative to this file"
        if self.program:
            yield f"program: {_quoted(_seen_from(folder, self.program))}"
        if self.shape:
            yield f"shape: {_spelt_shape(self.shape)}"
        if self._request:
            yield f"prompt_tokens: {self._request[0]}"
            yield f"generated_tokens: {self._request[1]}"
        if self.threads:
            yield f"threads: {self.threads}"
        if not self.backends:
            yield "optional: true  # skip a backend that the device lacks"
        if self._can_be_checked():
            yield "check:  # compare the outputs with those of this machine's CPU"
            yield from ("  optional: true", "  boundary: false")
            if stored_precision(self.model) in ("int8", "fp16"):
                yield "  min_cosine: 0.9  # processors round differently at this precision"
        if "layers" in runtime_named(self._runtime).keys:
            # A decoder's profile takes as long as a whole request.
            setting = "# layers: true" if self._request else "layers: optional"
            yield f"{setting}  # time each layer, for `explain`"

    def tried_backends(self) -> Sequence[str]:
        known = runtime_named(self._runtime).choices.get("backend", UNITS)
        for name in () if self.emulated else self.backends:
            if name not in known:
                raise InputError(f"--backend: {unknown(f'{self._runtime} backend', name, known)}")
        usual = [unit for unit in UNITS if unit != "cpu" or self._runs_on_a_cpu()]
        return self.backends or (usual if "cpu" in known else list(known))

    def _runs_on_a_cpu(self) -> bool:
        """A file may have been compiled for an accelerator."""
        workload = Workload(runtime=self._runtime, model=self.model.absolute(), backend="cpu")
        return self.emulated or "backend" not in dict(runtime_named(self._runtime).problems(workload))

    def _can_be_checked(self) -> bool:
        """It takes the format's extra on this machine, and the model's weights."""
        known = FORMATS[self.model.suffix.lower()]
        if self.emulated or self._request or not known.extra:
            return False
        workload = Workload(
            runtime=known.runtime, model=self.model.absolute(), check=OutputCheck(optional=True)
        )
        if reference.missing(workload):
            return False
        return all(key != "check" for key, _ in runtime_named(known.runtime).problems(workload))


def _quoted(text: str) -> str:
    return text if text in UNITS else json.dumps(text, ensure_ascii=False)


def _spelt_shape(text: str) -> str:
    try:
        shape = parse_given_shape(text)
    except ValueError as error:
        raise InputError(f"--shape: {error}") from error
    return json.dumps(shape, ensure_ascii=False) if isinstance(shape, dict) else format_shape(shape)


def _seen_from(folder: Path, file: Path) -> str:
    """Only the folders are resolved: a link's own name may be what says the format, as in Hugging Face's cache."""
    path = file.parent.resolve() / file.name
    with contextlib.suppress(ValueError):  # on Windows, another drive has no relative path
        path = Path(os.path.relpath(path, folder.resolve()))
    return f"./{path.as_posix()}" if str(path).startswith("~") else path.as_posix()
