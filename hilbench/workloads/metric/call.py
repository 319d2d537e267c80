"""The program that calls a user's metric. Its answer is the number, or a text that says what went wrong."""

import inspect
import json
import pickle
import sys
import traceback
import types
from pathlib import Path
from typing import Any


def answer(file: str, source: str, name: str, arguments: dict[str, Any]) -> float | str:
    sys.path[0] = str(Path(file).parent)  # as if the file were run, so that it can import its neighbours
    module = sys.modules["user_metric"] = types.ModuleType("user_metric")
    module.__file__ = file
    try:
        exec(compile(source, file, "exec"), vars(module))
        if not callable(function := getattr(module, name, None)):
            return "is not a function"
        signature = inspect.signature(function)
        expected, actual, *_ = arguments.values()
        extras = {key: arguments[key] for key in list(signature.parameters)[2:] if key in arguments}
        try:
            signature.bind(expected, actual, **extras)
        except TypeError:
            return f"takes {signature}, and has to take the first two or more of ({', '.join(arguments)})"
        value = function(expected, actual, **extras)
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file
        ]
        return f"raised {type(error).__name__}{f' on line {lines[-1]}' if lines else ''}: {str(error)[:400]}"
    if hasattr(value, "__float__") and not getattr(value, "shape", ()):
        return float(value)
    return f"returned {repr(value)[:60]}, not one number"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(json.dumps(answer(*pickle.load(sys.stdin.buffer))))
