"""The trials of a device's own abilities. Each does the thing as a run would, and raises what a run would."""

import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from hilbench import native
from hilbench.device.locking import NEEDS_ROOT
from hilbench.device.readback import lapses
from hilbench.device.shell.login import SU_WAITS
from hilbench.device.target import Target, read
from hilbench.doctor.observations import TrialOutcome, skipped, unavailable
from hilbench.doctor.session import NO_COMPUTE, Trial, TrialSession
from hilbench.errors import DeviceError, InputError
from hilbench.measure.telemetry import telemetry_columns
from hilbench.protocol import HELLO
from hilbench.results.findings import finding
from hilbench.results.labels import counted, describe_lock, listed
from hilbench.results.records import LockRecord
from hilbench.workloads.errands import place_file
from hilbench.workloads.platform import platform_of

_TOOLS = ("flock", "timeout", "setsid", "stat", "sha256sum")
_MARK = "hilbench-doctor:"
_LIST_LACKING_TOOLS = f'echo {_MARK}; for tool; do command -v "$tool" >/dev/null || echo "$tool"; done'
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_NO_PROGRAMS = skipped("an emulated device runs no programs")


def device_trials(android: bool) -> Iterator[tuple[str, Trial]]:
    """Those that need the lease, in the order in which they build on each other."""
    yield "files", _files
    yield "runner", _runner
    yield "sampler", _sampler
    yield "scheduling", _scheduling
    if android:
        yield "screen", _screen
        yield "trace", _trace
    yield "lock", _lock


def shell(target: Target) -> TrialOutcome:
    if not target.emulated:
        _require_usable_shell(target)
    if target.access.su_waits:
        return TrialOutcome(findings=[finding("not-applied", f"{SU_WAITS}. The rest is tried without root.")])
    route = target.access.root
    root = "no root" if not route else "root" if route in ("login", "emulated") else f"root through {route}"
    return TrialOutcome(text=f"it has {root}, and workloads run as uid {target.access.workload_uid}")


def _require_usable_shell(target: Target) -> None:
    done = target.run(["sh", "-c", _LIST_LACKING_TOOLS, "sh", *_TOOLS])
    banner, has_run, lacking = done.stdout.partition(_MARK)
    if not has_run:
        raise DeviceError(f"`sh -c` ended with status {done.status}, and did not run its command")
    if banner:
        lines = counted(len(banner.splitlines()), "line")
        raise DeviceError(f"it prints a banner of {lines} before each answer")
    if tools := [tool for tool in _TOOLS if tool in lacking.split()]:
        raise DeviceError(f"it lacks these commands: {', '.join(tools)}")
    target.now_ns()  # the guard answers too


def _files(session: TrialSession) -> TrialOutcome:
    if session.target.emulated:
        return _NO_PROGRAMS
    content, began = random.randbytes(1 << 20), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "random")).write_bytes(content)
        if session.target.fetch(place_file(session.target, file)) != content:
            raise DeviceError("a file that was pushed came back changed")
    return TrialOutcome(text=f"1 MiB went there and back in {time.monotonic() - began:.2f} s")


def _runner(session: TrialSession) -> TrialOutcome:
    if session.target.emulated:
        return _NO_PROGRAMS
    try:
        platform = platform_of(session.target)
        runner = native.runner_on(platform)
    except InputError as error:
        return unavailable(str(error))
    placed = place_file(session.target, runner)
    done = session.target.run([placed])
    if HELLO not in done.stdout:
        said = done.stderr.strip().rpartition(placed)[2].lstrip(": ")[-300:]
        raise DeviceError(f"the native runner did not start: {said or f'exit status {done.status}'}")
    return TrialOutcome(text=f"the native runner for {platform} started")


def _sampler(session: TrialSession) -> TrialOutcome:
    if not session.can_run_workloads:
        return NO_COMPUTE
    session.plan_idle_trial({})
    result, seen = session.measure()
    columns = telemetry_columns(session.target, session.hardware)
    silent = [column for column in columns if column not in result.telemetry]
    shortfalls = [f"These gave no reading: {listed(silent)}."] if silent else []
    if not session.target.emulated and (result.software.get("sampler") or {}).get("name") != "native":
        shortfalls.append("The shell stands in for the native sampler, and disturbs the device more.")
    text = f"it read {counted(len(columns), 'signal')} during a case"
    findings = [*seen.findings, *(finding("not-applied", message) for message in shortfalls)]
    return seen.model_copy(update={"text": text, "findings": findings})


def _scheduling(session: TrialSession) -> TrialOutcome:
    if not session.can_run_workloads:
        return NO_COMPUTE
    target = session.target
    qos: dict[str, object] = {"nice": -10 if target.android or target.access.root else 10}
    # With root, choosing CPUs can also change how the kernel parks them.
    if any(clock.cpus for clock in session.hardware.clocks) and not _is_this_machine(target):
        qos["cpus"] = "big"
    session.plan_idle_trial({"qos": qos})
    asked = " and ".join(f"`{key}: {value}`" for key, value in qos.items())
    return session.measure()[1].saying(f"a workload ran with {asked}")


def _screen(session: TrialSession) -> TrialOutcome:
    """A run does this unasked, and says nothing if it is refused."""
    plan = session.plan_idle_trial({"conditions.screen": "on", "conditions.brightness": "dim"})
    # Settings alone: the screen goes off when it will.
    settings = {each.key: [each] for group in plan.conditions.values() for each in group if each.persistent}

    def in_force() -> set[str]:
        return settings.keys() - lapses(session.target, settings).keys()

    in_force_before = in_force()
    seen = session.try_controls()
    _require_none_stuck(in_force() - in_force_before)
    return seen.saying("it was kept on and dimmed, and then put back")


def _trace(session: TrialSession) -> TrialOutcome:
    if session.target.emulated:
        return skipped("an emulated device has no tracer")
    session.plan_idle_trial({"trace": True})
    result, seen = session.measure()
    if result.trace or result.status == "failed":
        return seen.saying("a system trace was recorded")
    refusals = (item.message for item in seen.findings if item.code == "not-applied")
    return unavailable(next(refusals, "no trace was recorded").removeprefix("trace: "))


def _lock(session: TrialSession) -> TrialOutcome:
    target = session.target
    clocks = [clock for clock in session.hardware.clocks if clock.kind != "other" and not clock.obstacle]
    if _is_this_machine(target):
        return skipped("the doctor never changes the machine that it runs on")
    if not target.access.can_be_root:
        return unavailable(NEEDS_ROOT)
    if not target.access.root:
        return skipped("it takes `adb root`, which would leave adbd restarted")
    if not clocks:
        return unavailable("no clock can be locked")
    # Half speed differs from both of a clock's usual limits, and heats nothing.
    locks = session.plan_idle_trial({"lock": {clock.name: "50%" for clock in clocks}}).locks.locks
    in_force_before = _in_force(session, locks)
    seen = session.try_controls()
    _require_none_stuck(_in_force(session, locks) - in_force_before)
    return seen.saying(f"locked and put back: {', '.join(map(describe_lock, locks))}")


def _in_force(session: TrialSession, locks: list[LockRecord]) -> set[str]:
    """The clocks whose limits read as their lock. Any other change may be a thermal cap or a passing boost."""
    wanted = {f"{lock.clock}.{end}": getattr(lock, end) for lock in locks for end in ("min_hz", "max_hz")}
    probes = [probe for probe in session.hardware.probes() if probe.name in wanted]
    nodes = read(session.target, [probe.path for probe in probes])
    matches: dict[str, list[bool]] = {}
    for probe in probes:
        is_same = probe.parse(nodes[probe.path] or "") == wanted[probe.name]
        matches.setdefault(probe.name.rpartition(".")[0], []).append(is_same)
    return {clock for clock, ends in matches.items() if all(ends)}


def _require_none_stuck(names: set[str]) -> None:
    if names:
        raise DeviceError(f"these were not put back: {', '.join(sorted(names))}")


def _is_this_machine(target: Target) -> bool:
    """Also through ssh to itself, or in a container on it, since the clocks are the kernel's."""
    shares_the_kernel = _BOOT_ID.exists() and target.access.boot_id == _BOOT_ID.read_text().strip()
    return target.address == "local" or shares_the_kernel
