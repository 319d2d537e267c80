"""A text model's examples for the output check: sentences, or the arrays that a tokenizer made of them."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilbench.errors import InputError, install_command
from hilbench.inputs.text import read_text
from hilbench.scenario.workload import Workload
from hilbench.workloads import model_files
from hilbench.workloads.runner.loop.example_files import load_arrays

TOKENIZER_FILE = "tokenizer.json"
MAX_SENTENCES = 1000
MAX_TOKENIZER_BYTES = 128 << 20

Arrays = dict[str, NDArray[Any]]


def is_text(path: Path) -> bool:
    return path.suffix.lower() == ".txt"


def problems(workload: Workload) -> Iterator[tuple[str, str]]:
    assert workload.check
    texts = list(filter(is_text, workload.check.inputs))
    if any(map(is_text, workload.inputs)) and _tokenizer_file(workload):
        yield "inputs", "these are tensors to time. Sentences go under `check.inputs`"
    elif workload.check.tokenizer and not texts:
        yield "check", "`tokenizer` is for a .txt file of sentences under `check.inputs`, and there is none"
    if texts and not _tokenizer_file(workload):
        yield "check", f"there is no {TOKENIZER_FILE} beside the model: name it as `check.tokenizer`"
    elif texts and not missing(workload):
        try:
            for path in texts:
                next(_tokenised(path, workload))
        except InputError as error:
            yield "check", str(error)


def missing(workload: Workload) -> list[str]:
    has_text = workload.check and any(map(is_text, workload.check.inputs))
    return model_files.absent_extra("tokenizers", "text", "for the sentences") if has_text else []


def one_by_one(path: Path, workload: Workload) -> dict[str, Arrays]:
    """Each sequence in the file, by a name for messages. Empty for a file of anything else."""
    if is_text(path):
        return dict(_tokenised(path, workload))
    arrays = load_arrays(str(path)) if path.suffix.lower() == ".npz" else {}
    shapes = {array.shape for array in arrays.values()}
    if (
        len(shapes) != 1
        or len(shape := shapes.pop()) != 2
        or not any("mask" in key.lower() for key in arrays)
    ):
        return {}
    return {
        f"{path.name}[{row}]": {key: array[row : row + 1] for key, array in arrays.items()}
        for row in range(shape[0])
    }


def _tokenised(path: Path, workload: Workload) -> Iterator[tuple[str, Arrays]]:
    """The ids alone, without padding. Only the runner knows the model's length, and what it calls its mask."""
    text = unicodedata.normalize("NFC", read_text(path))  # some programs save an accent apart from its letter
    lines = {number: line.strip() for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    if not 0 < len(lines) <= MAX_SENTENCES:
        raise InputError(f"{path} has {len(lines):,} sentences; the check takes 1 to {MAX_SENTENCES:,}")
    tokenizer = _tokenizer(workload)
    for number, line in lines.items():
        yield f"{path.name}:{number}", {"arr_0": np.array([tokenizer.encode(line).ids], np.int64)}


def _tokenizer(workload: Workload) -> Any:
    import tokenizers

    file = _tokenizer_file(workload)
    assert file
    if tokenizers.__version__.startswith("0."):
        raise InputError(f"sentences need tokenizers 1.0 or later: {install_command('text')}")
    text = read_text(file, MAX_TOKENIZER_BYTES)
    try:
        tokenizer = tokenizers.Tokenizer.from_str(text)
        tokenizer.padding = None
        if workload.shape:
            tokenizer.truncation = None
        return tokenizer.compile()
    except Exception as error:  # the library has no class of its own for them
        raise InputError(f"{file} is not a Hugging Face {TOKENIZER_FILE}: {str(error)[:200]}") from error


def _tokenizer_file(workload: Workload) -> Path | None:
    """A model from Hugging Face has it in the same folder, or above its folder `onnx`."""
    assert workload.check and workload.model
    folder = (workload.check.reference or workload.model).parent
    folders = (folder, *[folder.parent] * (folder.name == "onnx"), workload.model.parent)
    nearby = (each / TOKENIZER_FILE for each in folders)
    return workload.check.tokenizer or next(filter(Path.is_file, nearby), None)
