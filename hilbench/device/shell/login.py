"""What a device's shell can do and how to get root there, found by trying."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import resources

from hilbench.errors import DeviceBusyError, DeviceError
from hilbench.transport.base import NoAnswerError, Transport

ANDROID_TMP = "/data/local/tmp"
SHELL_UID = 2000
SU_WAITS = "`su` gave no answer, as when it waits for a tap on the screen"

# Each turns a `sh -c` line into one that runs as the given user.
_ROUTES: dict[str, Callable[[int, str], str]] = {
    "AOSP su": lambda uid, line: f"exec su {uid} sh -c {shlex.quote(line)}",
    # It gives 0 for a child that a signal ended, so the shell stays to turn that into a status.
    "Magisk su": lambda uid, line: f"exec su {uid or ''} -c " + shlex.quote(f"{line}\nexit $?"),
    "sudo": lambda uid, line: f"exec sudo -n sh -c {shlex.quote(line)}",
}

# Comments, empty lines and indentation. dropbear takes a command of 9,000 bytes at most.
_FOR_READERS = re.compile(r"(?m)^ *(#.*)?\n|^ +")

_PROBE = r"""
echo "uid=$(id -u)"
echo "boot=$(cat /proc/sys/kernel/random/boot_id)"
echo "sdk=$(getprop ro.build.version.sdk)"
echo "debuggable=$(getprop ro.debuggable)"
echo "python=$(command -v python3)"
echo "su=$(command -v su)"
echo "chrt=$(chrt --version)"
[ -d /data/local/tmp ] && echo phone=1
for shell in $shells; do
  "$shell" -c '[ -n "$EPOCHREALTIME" ]' && break
done
echo "shell=$shell"
echo "ksh=$("$shell" -c 'echo $KSH_VERSION')"
echo "timed=$(echo 1 | "$shell" -c 'read -r -t 0.9 line && echo "$line"')"
"""


@dataclass(frozen=True)
class Login:
    uid: int
    boot_id: str
    android: bool
    phone: bool  # it has Android's temporary folder, as HarmonyOS does too
    python: str | None
    has_su: bool
    toybox: bool
    shell: str
    can_time_reads: bool
    is_mksh: bool
    folder_override: str | None
    root_by_restart: bool  # `adb root` would work, and has not been tried
    root: str | None = None
    drop_route: str | None = None  # how a root login becomes the shell user
    su_waits: bool = False

    @property
    def workload_uid(self) -> int:
        return SHELL_UID if self.drop_route else self.uid

    @property
    def work_dir(self) -> str:
        return self.folder_override or (
            f"{ANDROID_TMP}/hilbench" if self.phone else f"/tmp/hilbench-{self.uid}"
        )

    @property
    def record_dir(self) -> str:
        """Root applies what is here, so on a shared machine no other user may write to it."""
        return self.work_dir if self.phone or self.folder_override else "/run/hilbench"

    @property
    def state_dir(self) -> str:
        """Where the guard writes. Without root it changes nothing on Linux, and only lists its workloads."""
        return self.record_dir if self.root else self.work_dir

    @property
    def lease_dir(self) -> str:
        return self.work_dir if self.phone or self.folder_override else "/tmp/hilbench-lease"

    @property
    def lasting_dir(self) -> str:
        """A folder around the lease's that outlives `rm -rf`, where one can be locked."""
        return ANDROID_TMP if self.phone else ""

    @property
    def scratch(self) -> str:
        return f"{self.work_dir}/scratch"

    @property
    def stop_file(self) -> str:
        return f"{self.scratch}/.stop"

    @property
    def owner_uid(self) -> int:
        """After `adb root`, the shell user must still be able to use what root made."""
        return SHELL_UID if self.android and self.uid == 0 else self.workload_uid

    def as_root(self, line: str) -> str:
        return _ROUTES[self.root](0, line) if self.root in _ROUTES else line

    def as_workload_user(self, line: str) -> str:
        return _ROUTES[self.drop_route](SHELL_UID, line) if self.drop_route else line

    def script(self, name: str, arguments: Sequence[str], mark: str, patience_s: float) -> str:
        """The line that runs one of this package's scripts. It travels whole, so nothing is installed."""
        source = "".join(
            (resources.files(__package__) / f"{part}.sh").read_text() for part in ("common", name)
        )
        settings = f"source=$1; shift; shell={shlex.quote(self.shell)} patience={patience_s:g}"
        settings += f" mark={mark[:-1]}\\{mark[-1]}"  # broken by a backslash, so that `ps` does not print it
        text = f"{settings} can_time_reads={self.can_time_reads:d}\n" + _FOR_READERS.sub("", source)
        # The script gets its own text, so that it can start again as a session leader.
        run = f'exec {shlex.quote(self.shell)} -c "$script" hilbench-{name} "$script" {shlex.join(arguments)}'
        return f"script={shlex.quote(text)}; {run}"


def log_in(transport: Transport, needs_root: bool) -> Login:
    """Root is taken where it is free. Only `needs_root` restarts adbd, or uses sudo on this host."""
    login = _probe(transport)
    su_routes = ["AOSP su", "Magisk su"] if login.phone and login.has_su else []
    if login.uid != 0:
        sudo = ["sudo"] if not login.phone and (needs_root or not transport.local) else []
        try:
            if route := _route_to(0, su_routes + sudo, transport):
                return replace(login, root=route)
        except NoAnswerError as silence:
            if not su_routes:
                raise
            transport.run("true")  # raises if it is the link that is silent
            if needs_root:
                raise DeviceError(f"{transport.address}: {SU_WAITS}") from silence
            return replace(login, su_waits=True)
        if not needs_root:
            return login
        if not _restart_as_root(transport, login):
            return replace(login, root_by_restart=False)
        login = _probe(transport)
    return replace(login, root="login", drop_route=_route_to(SHELL_UID, su_routes, transport))


def _probe(transport: Transport) -> Login:
    shells = shlex.quote(os.environ.get("HILBENCH_SHELL") or "sh mksh bash sh")
    output = transport.run(f"shells={shells}; exec 2>/dev/null; {_PROBE}").stdout
    facts = dict(line.strip().split("=", 1) for line in output.splitlines() if "=" in line)
    if not facts.get("uid", "").isdecimal():
        raise DeviceError(f"{transport.address}: its shell gave no user id, but: {output[:200]!r}")
    return Login(
        uid=int(facts["uid"]),
        boot_id=re.sub(r"[^\w-]", "", facts.get("boot", "")) or "unknown",
        android=facts.get("sdk", "").isdecimal(),
        phone="phone" in facts,
        python=transport.python or facts.get("python") or None,
        has_su=bool(facts.get("su")),
        toybox="toybox" in facts.get("chrt", ""),
        shell=facts.get("shell", "sh"),
        can_time_reads=facts.get("timed") == "1",
        is_mksh="MIRBSD" in facts.get("ksh", ""),
        root_by_restart=facts.get("debuggable") == "1",
        folder_override=os.environ.get("HILBENCH_DEVICE_DIR") if not facts.get("phone") else None,
    )


def _route_to(uid: int, routes: Sequence[str], transport: Transport) -> str | None:
    # Magisk may ask on the screen, and gives up by itself after ten seconds.
    for route in routes:
        if transport.run(_ROUTES[route](uid, "id -u")).stdout.strip() == str(uid):
            return route
    return None


def _restart_as_root(transport: Transport, login: Login) -> bool:
    # Restarting adbd would cut off whoever is measuring.
    folder = shlex.quote(login.lease_dir)
    holder = transport.run(f"[ -d {folder} ] && ! flock -n 0 <{folder} && cat {folder}/holder").stdout.strip()
    if holder:
        raise DeviceBusyError(f"{transport.address} is in use by {holder}")
    return transport.become_root(lambda: transport.run("id -u", 5).stdout.strip() == "0")
