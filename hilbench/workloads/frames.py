"""The frame times of a running Android app, from `dumpsys gfxinfo`."""

import re
from collections.abc import Iterator
from pathlib import Path

from hilbench.device.site import Launch, Site
from hilbench.scenario.workload import Workload
from hilbench.workloads.base import Outcome, Pace, Runtime, Transcript
from hilbench.workloads.errands import place_file

SCRIPT = Path(__file__).with_name("frames.sh")

_COLUMNS = ("Flags", "IntendedVsync", "FrameCompleted")
_NUMBER = re.compile(r"[0-9]{1,19}")
_UNFINISHED_NS = 2**63 - 1


class Frames(Runtime):
    name = "frames"
    keys = frozenset({"app"})
    required = ("app",)
    accompanies = True

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        if workload.app and (others := sorted(workload.app.model_fields_set - {"package"})):
            yield "app", f"the frames runtime only watches an app that is running, and takes no `{others[0]}`"

    def missing(self, workload: Workload, site: Site) -> list[str]:
        package = _package(workload)
        if not site.android:
            return [f"an Android device, to watch the frames of {package}"]
        if "No process found" in site.run(["dumpsys", "gfxinfo", package]).stdout:
            return [f"the app {package} on the screen: start it first"]
        return []

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        centiseconds = str(max(round(100 * pace.duration_s), 1)) if pace.duration_s else ""
        frames = str((pace.warmup or 0) + pace.iterations) if pace.iterations else ""
        script = place_file(site, SCRIPT)
        return Launch(("sh", script, _package(workload), pace.stop_file, centiseconds, frames))

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        package, warmup = _package(workload), pace.warmup or 0
        if "hilbench-frames gone" in transcript.output:
            return Outcome(failure=f"the app {package} is not running")
        drawn = frames_ns(transcript.output)
        timed = drawn[warmup:][: pace.iterations]
        if drawn and not timed:
            return Outcome(unmeasured=f"a warm-up of {warmup} leaves none of the {len(drawn)} frames")
        if not timed:
            return Outcome(
                unmeasured=f"{package} drew no frames. gfxinfo shows Android's views, not a game's own surface"
            )
        metrics = {"missed_polls": float(transcript.output.count("hilbench-frames overrun"))}
        if len(timed) > 1:
            metrics["frames_per_s"] = 1e9 * (len(timed) - 1) / (timed[-1][0] - timed[0][0])
        times_ms = tuple((completed_ns - due_ns) / 1e6 for due_ns, completed_ns in timed)
        return Outcome(samples_ms=times_ms, metrics=metrics, warmup=warmup)


def frames_ns(text: str) -> list[tuple[int, int]]:
    """When each ordinary frame was due and when it was complete, once and in order.

    A frame shows in several dumps, and once for each window. It is complete when the last of them is.
    """
    frames: dict[int, int] = {}
    header: list[str] = []
    for line in text.split("\n"):
        cells = line.strip().rstrip(",").split(",")
        if cells[0] == "Flags":
            header = cells
        elif len(cells) == len(header):
            row = dict(zip(header, cells, strict=True))
            if all(_NUMBER.fullmatch(row.get(name, "")) for name in _COLUMNS):
                flags, due_ns, completed_ns = (int(row[name]) for name in _COLUMNS)
                if not flags and 0 < due_ns < completed_ns < _UNFINISHED_NS:
                    frames[due_ns] = max(completed_ns, frames.get(due_ns, 0))
    return sorted(frames.items())


def _package(workload: Workload) -> str:
    assert workload.app
    return workload.app.package
