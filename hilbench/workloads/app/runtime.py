"""The user's own Android app, with its samples in logcat or in a file that it writes."""

import dataclasses
import functools
from collections.abc import Iterator

from hilbench.device.site import Launch, Site
from hilbench.results.records import Placement
from hilbench.scenario.workload import App, Workload
from hilbench.workloads import placing
from hilbench.workloads.app import android
from hilbench.workloads.base import Outcome, Pace, Runtime, Transcript
from hilbench.workloads.command import matched_samples
from hilbench.workloads.errands import place_file
from hilbench.workloads.litert import delegate_log
from hilbench.workloads.logs import lines, nnapi, recognise
from hilbench.workloads.onnxruntime import log as onnxruntime
from hilbench.workloads.stock import mnn

MODEL_PLACEHOLDER = "{model}"


class AndroidApp(Runtime):
    name = "app"
    keys = frozenset({"app", "samples", "model", "sha256", "batch"})
    required = ("app",)

    def problems(self, workload: Workload) -> Iterator[tuple[str, str]]:
        yield from super().problems(workload)
        app = workload.app
        if app is None:
            return
        if not android.is_started(app):
            for key in ("apk", "extras", "results"):
                if getattr(app, key):
                    yield (
                        "app",
                        f"`{key}` needs `activity` or `instrumentation`: without them hilbench only watches",
                    )
        passed = any(MODEL_PLACEHOLDER in str(value) for value in app.extras.values())
        if passed != (workload.model is not None):
            yield (
                "model",
                f"`model` is pushed, and its path takes the place of {MODEL_PLACEHOLDER} in `app.extras`",
            )
        for apk in app.apk:
            if not apk.is_file():
                yield "app", f"{apk} is not a file"

    def missing(self, workload: Workload, site: Site) -> list[str]:
        return android.missing(_app(workload), site)

    def prepare(self, workload: Workload, site: Site) -> None:
        app = _app(workload)
        android.install(app, site)
        if app.results:
            site.run([*_as_owner(app), "rm", "-f", "--", app.results])

    def launch(self, workload: Workload, pace: Pace, site: Site) -> Launch:
        app = _app(workload)
        model = place_file(site, workload.model) if workload.model else ""
        extras = {
            key: value.replace(MODEL_PLACEHOLDER, model) if isinstance(value, str) else value
            for key, value in app.extras.items()
        }
        return android.launch(app, extras, pace.duration_s, site)

    def read(self, workload: Workload, pace: Pace, transcript: Transcript, site: Site) -> Outcome:
        app = _app(workload)
        ended = android.finish(app, transcript.output, site)
        if ended.failure:
            return Outcome(failure=ended.failure)
        text = ended.log
        if app.results:
            pulled = site.run([*_as_owner(app), "cat", "--", app.results], timeout_s=120)
            if pulled.status:
                return Outcome(failure=f"the app did not write {app.results}: {pulled.stderr.strip()[-200:]}")
            text = lines.plain(pulled.stdout)
        if workload.samples:
            outcome = matched_samples(workload.samples, text, pace.warmup or 0)
        elif readings := recognise(text):
            outcome = readings[-1][1].outcome
        else:
            outcome = Outcome(unmeasured="the app's log is in no known format: give `samples.pattern`")
        return dataclasses.replace(
            outcome, placement=placing.combined(outcome.placement, _placement(ended.log))
        )


def _app(workload: Workload) -> App:
    assert workload.app
    return workload.app


def _as_owner(app: App) -> list[str]:
    """A relative path is in the app's private folder, which only a debuggable app lets others into."""
    return [] if str(app.results).startswith("/") else ["run-as", app.package]


def _placement(log: str) -> Placement:
    """From whichever runtime the app links."""
    accounts = (delegate_log.placement(log), onnxruntime.placement(log), nnapi.placement(log))
    return functools.reduce(placing.combined, accounts, mnn.placement(log, None))
