"""Record a system trace on the device with the best recorder that works there."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import numpy as np

from hilbench.device.site import Launch
from hilbench.device.target import Target
from hilbench.errors import InputError
from hilbench.results.telemetry import Telemetry
from hilbench.tracing.config import PERFETTO_CONFIGS
from hilbench.tracing.files import read_trace

START_LIMIT_S = 10
STOP_LIMIT_S = 120

_INSTALLED = 'for name; do command -v "$name" >/dev/null && echo "$name"; done'
_AWAIT = """tries=$(($1 * 20)) folder=$2 wanted=$3
until [ -e "$folder/$wanted" ] || [ -e "$folder/ended" ] || [ $((tries -= 1)) -lt 0 ]; do sleep 0.05; done
[ -e "$folder/$wanted" ]"""


@dataclass(frozen=True)
class Recorder:
    program: str
    suffix: str
    config: str = ""


RECORDERS = (
    *(Recorder("perfetto", ".pftrace", config) for config in PERFETTO_CONFIGS),
    Recorder("atrace", ".ctrace"),
    Recorder("hitrace", ".ftrace"),
)


@dataclass
class Recording:
    """`problem` says why there is no file or, after `telemetry()`, why the file cannot be read here."""

    file: Path | None = None
    problem: str | None = None

    def telemetry(self) -> Telemetry:
        """The columns that the trace shows, on the device's boot time."""
        if self.file:
            try:
                return read_trace(self.file).telemetry()
            except InputError as error:
                self.problem = str(error)
        return Telemetry(np.empty(0), {})


@contextlib.contextmanager
def recording(target: Target, folder: Path, name: str) -> Iterator[Recording]:
    """Record while the block runs, and keep the trace in `folder`. If the block raises, nothing is kept."""
    if target.emulated:
        yield Recording(problem="an emulated device has no tracer")
        return
    programs = dict.fromkeys(recorder.program for recorder in RECORDERS)
    installed = target.run(["sh", "-c", _INSTALLED, "sh", *programs]).stdout.split()
    refusals = {}
    for recorder in (recorder for recorder in RECORDERS if recorder.program in installed):
        with _session(target, recorder) as session:
            if refusal := session.wait_for("began", START_LIMIT_S):
                refusals[recorder.program] = f"{recorder.program} did not start: {refusal}"
                continue
            kept = Recording()
            yield kept
            file = folder / f"{name}{recorder.suffix}"
            if problem := session.save(file):
                kept.problem = f"{recorder.program} gave no trace: {problem}"
            else:
                kept.file = file
            return
    yield Recording(problem="; ".join(refusals.values()) or f"the device has none of {', '.join(programs)}")


@dataclass(frozen=True)
class _Session:
    """It speaks through files, because the target's events belong to the launch that is being timed."""

    target: Target
    folder: str

    def wait_for(self, mark: str, limit_s: int) -> str | None:
        """None once `mark` is there, or else the recorder's last words."""
        done = self.target.run(["sh", "-c", _AWAIT, "sh", str(limit_s), self.folder, mark], limit_s * 3)
        return self._last_words() if done.status else None

    def _last_words(self) -> str:
        said = self.target.run(["tail", "-n", "2", f"{self.folder}/log"]).stdout
        return " ".join(said.split())[-300:] or "it gave no reason"

    def save(self, file: Path) -> str | None:
        """Stop and pull the trace, or say why there is none."""
        self.target.run(["touch", f"{self.folder}/stop"])
        if problem := self.wait_for("ended", STOP_LIMIT_S):
            return problem
        if not (data := self.target.fetch(f"{self.folder}/trace")):
            return self._last_words()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        return None


@contextlib.contextmanager
def _session(target: Target, recorder: Recorder) -> Iterator[_Session]:
    folder = f"{target.scratch}/.trace"
    script = (resources.files(__package__) / "record.sh").read_text()
    stream = target.start(Launch(("sh", "-c", script, "sh", folder, recorder.program, recorder.config)), 1)
    try:
        stream.go()
        yield _Session(target, folder)
    finally:
        stream.kill()
        target.run(["rm", "-rf", folder])
