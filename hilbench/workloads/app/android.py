"""An Android app's life during a case: installed, started, followed in logcat and stopped."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hilbench.device.site import Launch, Site
from hilbench.inputs.digests import digest_of
from hilbench.scenario.workload import App
from hilbench.workloads.base import PassError
from hilbench.workloads.errands import place_file
from hilbench.workloads.logs import lines

SCRIPT = Path(__file__).with_name("follow.sh")
INSTALL_TIME_LIMIT_S = 600

Extra = bool | int | float | str

_INSTALLED = (
    'for package; do pm path "$package"; done | while read -r line; do sha256sum <"${line#package:}"; done'
)
_INSTRUMENTATION_FAILED = (
    r"INSTRUMENTATION_(FAILED|ABORTED).*|INSTRUMENTATION_RESULT: shortMsg=.*|^FAILURES!!!"
)
_LOG_LINE = re.compile(r"\S+ \S+ +(\d+) +\d+ [VDIWEF] ([^:]*?) *:")


@dataclass(frozen=True)
class Ended:
    """`log` is what the app's own processes logged, without logcat's prefixes."""

    log: str
    failure: str | None


def is_started(app: App) -> bool:
    return bool(app.activity or app.instrumentation)


def missing(app: App, site: Site) -> list[str]:
    if not site.android:
        return [f"an Android device, to run {app.package}"]
    if not app.apk and "package:" not in site.run(["pm", "path", app.package]).stdout:
        return [f"the app {app.package}: install it, or name its file as `app.apk`"]
    return []


def install(app: App, site: Site) -> None:
    """Each APK that the device does not have already. Like pushed files, they stay for the next run."""
    packages = dict.fromkeys([app.package, _component(app).partition("/")[0]])
    installed = (
        site.run(["sh", "-c", _INSTALLED, "sh", *packages], INSTALL_TIME_LIMIT_S).stdout if app.apk else ""
    )
    for apk in app.apk:
        if digest_of(apk) in installed:
            continue
        path = place_file(site, apk)
        done = site.run(["pm", "install", "-r", "-t", "-g", path], INSTALL_TIME_LIMIT_S)
        if "Success" not in done.stdout:
            raise PassError(f"{apk.name} was not installed: {(done.stdout + done.stderr).strip()[-300:]}")


def launch(app: App, extras: Mapping[str, Extra], duration_s: float | None, site: Site) -> Launch:
    command: list[str] = []
    if app.activity:
        typed = [word for key, value in extras.items() for word in (_flag(value), key, _text(value))]
        command = ["am", "start", "-S", "-W", "-n", _component(app), *typed]
    elif app.instrumentation:
        pairs = [word for key, value in extras.items() for word in ("-e", key, _text(value))]
        command = ["am", "instrument", "-w", *pairs, _component(app)]
    seconds = str(round(duration_s)) if duration_s else ""
    script = place_file(site, SCRIPT)
    return Launch(("sh", script, _log_file(site), app.package, app.end or "", seconds, *command))


def finish(app: App, output: str, site: Site) -> Ended:
    """`output` is the launch's own. After a time-out it has no last line, and the log is still there."""
    log = (site.fetch(_log_file(site)) or b"").decode(errors="replace")
    package = re.escape(app.package)
    pids = {
        pid for seen in re.findall(r"^hilbench-app pids (.*)", output, re.MULTILINE) for pid in seen.split()
    }
    pids |= set(re.findall(rf"Start proc (\d+):{package}[/:]", log))
    own = [
        line
        for line in log.split("\n")
        if (match := _LOG_LINE.match(line))
        and (match[1] in pids if pids else match[2] not in ("adbd", "hilbench"))
    ]
    return Ended(lines.plain("\n".join(own) + "\n"), _failure(app, output, lines.plain(log)))


def _failure(app: App, output: str, log: str) -> str | None:
    package, why = re.escape(app.package), lines.first(r"^hilbench-app end (\w+)", output)
    if crash := lines.first(rf"Process: {package}, PID.*\n(.*)|>>> {package} <<<", log):
        signal = lines.first(r"signal \d+ \((\w+)\)", log) if crash.startswith(">>>") else None
        return f"the app crashed: {signal or crash[:300]}"
    if lines.first(rf"ANR in {package}(?![\w.])", log):
        return "the app stopped responding (ANR)"
    if why == "locked":
        return "the lock screen is showing, so the app is not in the foreground: unlock the device"
    if why == "refused":
        return f"the activity did not start: {lines.first(r'^(?:Error:|Exception|java.lang).*', output)}"
    if failed := re.search(_INSTRUMENTATION_FAILED, output, re.MULTILINE):
        return f"the instrumentation failed: {failed[0][:300]}"
    if why == "gone" and (app.end or not is_started(app)):
        return "the app is not running" + (", and did not log its end marker" if app.end else "")
    if why == "finished" and app.end and not any(end in log for end in app.end.split("\n")):
        return "the instrumentation ended without logging the end marker"
    return None


def _component(app: App) -> str:
    name = app.activity or app.instrumentation or ""
    return name if "/" in name else f"{app.package}/{name}"


def _log_file(site: Site) -> str:
    return f"{site.scratch}/logcat.txt"


def _flag(value: Extra) -> str:
    return {bool: "--ez", int: "--ei", float: "--ef", str: "--es"}[type(value)]


def _text(value: Extra) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
