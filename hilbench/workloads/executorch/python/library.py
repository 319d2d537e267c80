"""The package as it is installed. From 1.6 it takes numpy's arrays, and runs without PyTorch."""

from __future__ import annotations

import ctypes
import importlib
import importlib.metadata
import os
from pathlib import Path
from typing import Any

# PyTorch would add seconds to each launch, and its memory to the model's.
os.environ.setdefault("EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT", "executorch")
bindings = importlib.import_module("executorch.extension.pybindings.portable_lib")
runtime = importlib.import_module("executorch.runtime")
VERSION = importlib.metadata.version("executorch")
_NEEDS_TORCH = not hasattr(bindings, "ExecuTorchResult")

# The quantised operators register themselves as their library loads.
if _NEEDS_TORCH:
    importlib.import_module("executorch.kernels.quantized")
else:
    for library in Path(str(runtime.__file__)).parents[1].glob("lib/*executorch_kernels_quantized.*"):
        ctypes.CDLL(str(library))


def as_tensor(array: Any) -> Any:
    return importlib.import_module("torch").from_numpy(array) if _NEEDS_TORCH else array
