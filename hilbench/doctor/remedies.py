"""What to do about a check that is not `ok`. Where nothing can be done, as for a phone's missing NPU, nothing."""

import re
from typing import NamedTuple

from hilbench.doctor.observations import Observations, TrialOutcome

ANY_DEVICE = "DEV"
LINK_LOST = (
    "The link was lost or stalls. Mend it, as with another cable or port, and run `hilbench restore -d DEV`."
)


class KnownCause(NamedTuple):
    """`sign` is looked for in `ENDING: DETAIL`. The advice has ANY_DEVICE for the address."""

    sign: str
    advice: str
    on_a_phone: str | None = None  # where that differs


_ANOTHER_FOLDER = "set HILBENCH_DEVICE_DIR to a new folder on another of the device's file systems"
_REPORT_IT = "report it, with the file that `hilbench doctor -d DEV --save report.json` writes."
_ALLOW_SU = "Unlock the phone, let Shell have root for good in Magisk or its like, and run the doctor again."

# The first that fits counts.
_KNOWN_CAUSES = (
    KnownCause(r"^busy", "Wait for that run to end, or let the doctor wait with `--wait 600`."),
    KnownCause(r"^not-downloaded", "Run `hilbench fetch -d DEV`, and then the doctor again."),
    KnownCause(
        r"^out-of-time",
        "The link or the device is slow, or other checks hung. `--timeout 60` gives the doctor four minutes.",
    ),
    KnownCause(r"`su` gave no answer", _ALLOW_SU),
    KnownCause(
        r"storage is full|No space left",
        f"Free some space on the device, or {_ANOTHER_FOLDER}.",
        "Free some space on the phone. A runtime's libraries take up to a few hundred MB.",
    ),
    KnownCause(
        r"gave no (result|answer) within|no answer within \S+ s to: |did not start a shell in time",
        f"If the device is only slow, `--timeout 120` waits for longer. If it still hangs, {_REPORT_IT}",
    ),
    KnownCause(
        r"prints a banner",
        "Make the start-up file that prints it, such as ~/.bashrc, do so only in an interactive shell.",
        "Remove whatever wraps the phone's `sh` or `su`, or make it print only in an interactive shell.",
    ),
    KnownCause(
        r"lacks these commands",
        "Install coreutils and util-linux on the device, or a busybox that has them.",
        "Android has them in toybox. On a build of your own, put them on the PATH.",
    ),
    KnownCause(
        r"did not start: .*(Permission denied|can't execute)",
        f"The folder is probably mounted `noexec`, so {_ANOTHER_FOLDER}.",
        "Stock Android runs programs from /data/local/tmp. `adb shell mount` shows whether something has "
        "mounted it `noexec`, which a reboot may undo.",
    ),
    KnownCause(
        r"belongs to another user|cannot use /",
        f"Remove that folder, or {_ANOTHER_FOLDER}.",
        "`adb shell ls -la /data/local/tmp` should show `shell` as the owner of that folder and of hilbench's "
        "in it. Remove hilbench's as the user who made it.",
    ),
    KnownCause(r"the node \S+ blocks", f"Reboot the device, and if that does not help, {_REPORT_IT}"),
    KnownCause(
        r"SecurityException|Permission denial",
        'In the developer options, turn on "USB debugging (Security settings)" on a Xiaomi, or "Disable '
        'permission monitoring" on an Oppo or a Realme. Or keep the screen on yourself while you measure.',
    ),
    KnownCause(
        r"not (seen to )?(be )?put back", "Run `hilbench restore -d DEV`. A reboot frees the clocks too."
    ),
    KnownCause(r"takes `adb root`", "Run `adb root`, and then the doctor again."),
    KnownCause(
        r"library cannot be loaded|damaged",
        "If the library is damaged, delete the folder `unpacked` in hilbench's cache. If it does not suit the "
        "device, a scenario's `library` or `versions` can name another.",
    ),
    KnownCause(
        r"a working \S+ on the device|ImportError", "Install that Python package on the device again."
    ),
    KnownCause(r"^unreachable|connection (dropped|is closed)|heard nothing|no answer within", LINK_LOST),
    KnownCause(r"^done: qos\.\w+: ", "Leave such a key out of `qos`, or run with `--locks best-effort`."),
)
_TO_REACH = {
    "adb": "Turn on USB debugging in the phone's developer options, and accept its prompt. `hilbench devices` "
    "shows what is attached.",
    "hdc": "`hdc list targets` shows what is attached.",
    "ssh": "Check that `ssh` logs in there without a prompt. hilbench answers none, so it takes a key.",
}
# The advice of other findings speaks of a run folder, and there is none.
_WELL_ADVISED = ("lock-not-held", "wrong-output", "aborted")


def remedy(seen: Observations, trial: TrialOutcome, detail: str, has_failed: bool) -> str:
    if trial.ending == "unreachable" and seen.snapshot is None:
        return _TO_REACH.get(seen.link, "")
    # A `su` that was allowed only once asks again for the guard.
    has_su = seen.snapshot and (seen.snapshot.access.root or "").endswith(" su")
    if has_su and trial.ending == "error" and re.fullmatch(r"no answer within \S+ s", detail):
        return _ALLOW_SU
    for each in _KNOWN_CAUSES:
        if re.search(each.sign, f"{trial.ending}: {detail}"):
            return (seen.link in ("adb", "hdc") and each.on_a_phone) or each.advice
    if advised := [item.advice for item in trial.findings if item.code in _WELL_ADVISED]:
        return advised[0]
    if has_failed:
        return f"Please {_REPORT_IT}"
    # A runtime that was started and found no unit cannot be told from one that fails to use it.
    if trial.log and any(item.code == "backend-absent" for item in trial.findings):
        return f"A run skips these. If the device does have such a unit, please {_REPORT_IT}"
    return ""
