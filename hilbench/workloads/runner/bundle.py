"""The Python runner and one runtime's engine as a single file that Python runs."""

import functools
import hashlib
import io
import zipfile
from importlib import resources
from pathlib import Path

from hilbench.libraries.cache import cache_folder, creating
from hilbench.workloads.runner import loop

_MAIN = f"import runpy; runpy.run_module({loop.__name__!r}, run_name='__main__')"


def bundle(engine_package: str) -> Path:
    content = _zipped(engine_package)
    path = cache_folder() / "python" / hashlib.sha256(content).hexdigest()[:16] / "runner.pyz"
    if not path.is_file():
        with creating(path) as draft:
            draft.write_bytes(content)
    return path


@functools.cache
def _zipped(engine_package: str) -> bytes:
    """The packages above these two are left empty, so that the device imports nothing else of hilbench."""
    sources = {"__main__.py": _MAIN.encode(), "hilbench/inputs/__init__.py": b""}
    sources["hilbench/inputs/shapes.py"] = (
        resources.files("hilbench.inputs").joinpath("shapes.py").read_bytes()
    )
    for package in (loop.__name__, engine_package):
        folder = Path(*package.split("."))
        sources |= {f"{parent.as_posix()}/__init__.py": b"" for parent in folder.parents[:-1]}
        for file in resources.files(package).iterdir():
            if file.name.endswith(".py"):
                sources[f"{folder.as_posix()}/{file.name}"] = file.read_bytes()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, source in sorted(sources.items()):
            archive.writestr(zipfile.ZipInfo(name), source)  # without a date, so that it is pushed only once
    return content.getvalue()
