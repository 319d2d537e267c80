"""A plain install sends a model to a phone, though it cannot look inside the file."""

import subprocess
import sys

import pytest

from hilbench.formats import FORMATS

SCRIPT = """
import sys
from pathlib import Path

sys.modules.update(dict.fromkeys(["ai_edge_litert", "onnx", "onnxruntime", "ncnn"]))
from hilbench import formats

model = Path(sys.argv[1])
formats.stored_precision(model)
print(*(file.name for file in formats.with_weights(model)))
"""


@pytest.mark.parametrize("suffix", FORMATS)
def test_the_files_of_a_model_are_found_without_any_extra(tmp_path, suffix):
    model = tmp_path / f"net{suffix}"
    model.write_text("7767517\n")
    (tmp_path / "net.bin").write_bytes(b"weights")
    done = subprocess.run([sys.executable, "-c", SCRIPT, model], capture_output=True, text=True)
    assert done.stdout.split() == [model.name, *(["net.bin"] if suffix == ".param" else [])], done.stderr
