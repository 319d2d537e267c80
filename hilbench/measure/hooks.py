"""The user's own commands around a run or a case, and the one that sets a climate chamber."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from hilbench.device.site import Launch
from hilbench.device.target import Target
from hilbench.errors import HilbenchError
from hilbench.measure.launch import LaunchState
from hilbench.scenario.settings import Conditions, Hook, Hooks


class HookError(HilbenchError):
    pass


def chamber_hook(conditions: Conditions) -> Hook | None:
    if conditions.chamber is None or conditions.ambient is None:
        return None
    return Hook(
        host=conditions.chamber.replace("{celsius}", f"{conditions.ambient:g}"),
        timeout=conditions.chamber_timeout,
    )


def describe_hooks(hooks: Hooks, conditions: Conditions) -> Iterator[str]:
    for when, listed in (("chamber", list(filter(None, [chamber_hook(conditions)]))), *hooks):
        for hook in listed:
            yield f"{when}, on the {'host' if hook.host else 'device'}: {hook.host or hook.device}"


@dataclass(frozen=True)
class HookRunner:
    """Host commands run in `folder`. Both kinds get `env`."""

    target: Target
    folder: Path
    env: Mapping[str, str]
    before_each: Callable[[], None]  # what was seen of the device may no longer hold after a hook

    def run(self, when: str, *hooks: Hook) -> None:
        for hook in hooks:
            self.before_each()
            place, line = (self._on_host, hook.host) if hook.host else (self._on_device, str(hook.device))
            failure = place(line, hook.timeout)
            if failure:
                raise HookError(f"The {when} hook `{line}` {failure}")

    def _on_host(self, line: str, timeout_s: float) -> str | None:
        # Into a file: a pipe would stay open in whatever the hook leaves running.
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                line,
                shell=True,
                cwd=self.folder,
                env={**os.environ, **self.env},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                status = process.wait(timeout_s)
            except subprocess.TimeoutExpired:
                return f"took more than {timeout_s:g} s."
            finally:
                if process.returncode is None:
                    _kill_group(process)
            output.seek(max(output.seek(0, os.SEEK_END) - 300, 0))
            last_words = output.read().decode(errors="replace").strip()
        return f"exited with status {status}. {last_words}" if status else None

    def _on_device(self, line: str, timeout_s: float) -> str | None:
        """Under the guard, like a workload, so that it cannot outlive the run."""
        if self.target.emulated:
            return None
        state = LaunchState(Launch(("sh", "-c", line), self.env), prepare=lambda _: None)
        stream = self.target.start(state.launch, 1)
        try:
            deadline_ns = self.target.now_ns() + timeout_s * 1e9
            stream.go()
            while state.status is None:
                if self.target.now_ns() > deadline_ns:
                    return f"took more than {timeout_s:g} s."
                for source, event in self.target.events(0.2):
                    if source is stream and state.status is None:
                        state.note(event)
        finally:
            stream.kill()
        return state.failure and state.failure.removeprefix("the program ")


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.kill() if sys.platform == "win32" else os.killpg(process.pid, signal.SIGKILL)
    process.wait()
