"""Android's screen and power-saving state. None of it needs root."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from hilbench.device.answers import Answering
from hilbench.device.change import Change, Proof, fixed_undo
from hilbench.device.probe import integer
from hilbench.device.steps import Command, Result, Step
from hilbench.scenario.settings import Conditions

_POWER = Command("dumpsys", "power")
_DOZE = Command("dumpsys", "deviceidle", "enabled", "deep")
_LIGHT_DOZE = Command("dumpsys", "deviceidle", "enabled", "light")
_BRIGHTNESS = Command("settings", "get", "system", "screen_brightness")
_SAVER = Command("settings", "get", "global", "low_power")
_AIRPLANE = Command("settings", "get", "global", "airplane_mode_on")
_LONGEST_TIMEOUT_MS = str((1 << 31) - 1)
_ANY_CHARGER = "7"
# `wm` is a script for this since Android 9. A lock screen that asks for a PIN stays.
_DISMISS_LOCK_SCREEN = Command("cmd", "window", "dismiss-keyguard")


def condition_changes(conditions: Conditions) -> Iterator[tuple[str, list[Change]]]:
    """By key under `conditions`."""
    if conditions.screen != "keep":
        yield "screen", _screen_changes(conditions.screen == "on")
    if conditions.brightness is not None:
        level = str(max(round(conditions.brightness * 2.55), 1))
        # Automatic brightness writes to the level, so that is saved before it and put back while it is off.
        yield (
            "brightness",
            [
                _setting("system", "screen_brightness_mode", "0"),
                _setting("system", "screen_brightness", level),
            ],
        )
    if conditions.doze != "keep":
        yield "doze", [_doze(query, conditions.doze == "on") for query in (_DOZE, _LIGHT_DOZE)]
    if conditions.battery_saver != "keep":
        yield "battery_saver", [_battery_saver(conditions.battery_saver == "on")]
    if conditions.airplane_mode != "keep":
        yield "airplane_mode", [_airplane_mode(conditions.airplane_mode == "on")]


def _screen_changes(awake: bool) -> list[Change]:
    def difference(text: str) -> str | None:
        if _is_awake(Result(True, text)) in (awake, None):
            return None
        return (
            "the screen is off; a lock screen turns it off unless a charger is attached"
            if awake
            else "the screen is on"
        )

    switch = Change("screen", (_screen(awake),), _undo_screen, (_POWER,), proofs=(Proof(_POWER, difference),))
    if not awake:
        return [switch]
    # The lock screen has a short timeout of its own, which only the second setting overrules.
    return [
        _setting("system", "screen_off_timeout", _LONGEST_TIMEOUT_MS),
        _setting("global", "stay_on_while_plugged_in", _ANY_CHARGER),
        switch,
        fixed_undo("lock-screen", [_DISMISS_LOCK_SCREEN], []),  # it returns when the screen goes off
    ]


def observe_conditions(target: Answering) -> dict[str, Any]:
    """The state as the device reports it; None where it does not."""
    if not target.android:
        return {}
    power, brightness, doze, saver, airplane = target.apply([_POWER, _BRIGHTNESS, _DOZE, _SAVER, _AIRPLANE])
    level = integer(brightness.value)
    return {
        "screen_on": _is_awake(power),
        "brightness_pct": None if level is None else round(level / 2.55),
        "doze": _is_on(doze),
        "battery_saver": _is_on(saver),
        "airplane_mode": _is_on(airplane),
    }


def _setting(space: str, name: str, value: str) -> Change:
    def undo(found: Sequence[Result]) -> Sequence[Step] | None:
        if found[0].value == "null":
            return [Command("settings", "delete", space, name)]
        return (
            [Command("settings", "put", space, name, found[0].text)]
            if re.fullmatch(r"-?\d+", found[0].value or "")
            else None
        )

    put, get = Command("settings", "put", space, name, value), Command("settings", "get", space, name)
    proof = Proof(get, lambda text: None if text == value else f"the setting {name} reads '{text[:80]}'")
    return Change(f"setting:{name}", (put,), undo, (get,), persistent=True, proofs=(proof,))


def _switch(key: str, query: Command, off_and_on: Sequence[Command], on: bool, *, persistent: bool) -> Change:
    def undo(found: Sequence[Result]) -> Sequence[Step] | None:
        was_on = _is_on(found[0])
        return None if was_on is None else [off_and_on[was_on]]

    def difference(text: str) -> str | None:
        if _is_on(Result(True, text)) in (on, None):
            return None
        why = "; Android refuses it while a charger is attached" if on and query == _SAVER else ""
        return f"it is {'off' if on else 'on'}{why}"

    # These commands report success whether or not they did anything.
    proofs = (Proof(query, difference),)
    return Change(key, (off_and_on[on],), undo, (query,), persistent=persistent, proofs=proofs)


def _doze(query: Command, allowed: bool) -> Change:
    depth = query.argv[-1]
    commands = [Command("dumpsys", "deviceidle", verb, depth) for verb in ("disable", "enable")]
    return _switch(f"doze:{depth}", query, commands, allowed, persistent=False)


def _battery_saver(on: bool) -> Change:
    commands = [Command("cmd", "power", "set-mode", mode) for mode in ("0", "1")]
    return _switch("battery-saver", _SAVER, commands, on, persistent=True)


def _airplane_mode(on: bool) -> Change:
    commands = [Command("cmd", "connectivity", "airplane-mode", verb) for verb in ("disable", "enable")]
    return _switch("airplane-mode", _AIRPLANE, commands, on, persistent=True)


def _screen(awake: bool) -> Command:
    return Command("input", "keyevent", "KEYCODE_WAKEUP" if awake else "KEYCODE_SLEEP")


def _undo_screen(found: Sequence[Result]) -> Sequence[Step] | None:
    awake = _is_awake(found[0])
    return None if awake is None else [_screen(awake)]


def _is_awake(power: Result) -> bool | None:
    match = re.search(r"mWakefulness=(\w+)", power.text)
    return match[1] == "Awake" if match else None


def _is_on(result: Result) -> bool | None:
    return {"1": True, "0": False, "null": False}.get(result.value or "")
