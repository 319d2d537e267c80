"""The Android commands that hilbench uses, answering from the emulated SoC."""

import bisect
from collections.abc import Sequence

from hilbench.device.vitals import LMH_LOG
from hilbench.emulator.domain import USER
from hilbench.emulator.drivers.boards import throttled_flags
from hilbench.emulator.soc import Soc
from hilbench.transport.base import Completed

NOT_FOUND = 127

_HAL_TYPES = {"cpu": 0, "gpu": 1, "battery": 2, "skin": 3, "npu": 9}
_STATUS_SKIN_C = (40.0, 43.0, 46.0, 50.0)
_POWER_HAL, _POWER_HINTS = "vendor.power-hal-aidl", "vendor.powerhal.init"
_LOCK_SCREEN_TIMEOUT_NS = 10 * 10**9


class Android:
    def __init__(self, soc: Soc) -> None:
        self._soc = soc
        self.settings = {
            "screen_brightness": "128",
            "screen_brightness_mode": "1",
            "screen_off_timeout": "30000",
        }
        self.settings |= {"low_power": "0", "airplane_mode_on": "0", "stay_on_while_plugged_in": "0"}
        self.switches = {"awake": False, "deep": True, "light": True, "fixed_performance": False}
        self.switches[_POWER_HINTS] = True
        self.applies_hints = _POWER_HAL in soc.system.services
        self.is_locked = True
        self._woken_ns = 0

    def run(self, argv: Sequence[str], root: bool) -> Completed:
        profile = self._soc.profile
        if " ".join(argv) in profile.commands:
            # The shell user may not ask every service, so lshal fails after its list.
            return Completed(int(argv[0] == "lshal" and not root), profile.commands[" ".join(argv)])
        if list(argv) == ["uname", "-rm"]:
            return Completed(0, f"{profile.kernel} aarch64")
        reads_the_log = tuple(argv) == LMH_LOG.argv
        if (reads_the_log or argv[0] in ("start", "stop", "setprop")) and not root:
            return Completed(1, "Must be root")
        if reads_the_log:
            return Completed(0, "\n".join(self._soc.system.kernel_log))
        if list(argv) == ["vcgencmd", "get_throttled"] and "pi_firmware" in profile.features:
            return Completed(0, f"throttled={throttled_flags(self._soc):#x}")
        if not profile.properties:
            return Completed(NOT_FOUND, f"{argv[0]}: not found")
        if argv[0] in ("input", "am") and self._soc.system.services.get(_POWER_HAL) == "stopped":
            return Completed(124, "timed out")  # system_server waits for the HAL
        self._time_the_screen_out()
        output = self._answer(list(argv))
        if output is None:
            output = self._act(list(argv))
        return Completed(1, f"Unknown command: {' '.join(argv)}") if output is None else Completed(0, output)

    def _time_the_screen_out(self) -> None:
        stays_on = self._soc.battery.plugged and self.settings.get("stay_on_while_plugged_in", "0") != "0"
        is_due = self._woken_ns and self._soc.now_ns > self._woken_ns + _LOCK_SCREEN_TIMEOUT_NS
        if self.is_locked and is_due and not stays_on:
            self.switches["awake"] = False

    def _answer(self, argv: list[str]) -> str | None:
        has_npu = "npu_manager" in self._soc.profile.features
        match argv:
            case ["getprop"]:
                return "\n".join(f"[{name}]: [{value}]" for name, value in sorted(self._properties().items()))
            case ["getprop", name]:
                return self._properties().get(name, "")
            case ["settings", "get", _, name]:
                return self.settings.get(name, "null")
            case ["dumpsys", "battery"] if "battery" in self._soc.profile.features:
                return self._battery()
            case ["dumpsys", "thermalservice"]:
                return self._thermal_service()
            case ["dumpsys", "power"]:
                return (
                    f"Power Manager State:\n  mWakefulness={'Awake' if self.switches['awake'] else 'Asleep'}"
                )
            case ["dumpsys", "deviceidle", "enabled", "deep" | "light" as depth]:
                return f"{self.switches[depth]:d}"
            case ["pm", "has-feature", name]:
                return str(has_npu and name == "android.hardware.npu").lower()
            case ["cmd", "npu", "info"] if has_npu:
                return "Policy: status quo\nPriorities:\n  1000 [android] 100"
        return None

    def _act(self, argv: list[str]) -> str | None:
        services = self._soc.system.services
        match argv:
            case ["setprop", "ctl.restart", name] if name == _POWER_HAL:
                services[name], self.applies_hints = "running", self.switches[_POWER_HINTS]
            case ["setprop", name, value] if name == _POWER_HINTS:
                self.switches[name] = value == "1"
                self.applies_hints |= value == "1"
            case ["am", "start", *_]:
                # The LAUNCH hint writes the same node as a lock.
                for cluster in self._soc.of_kind("cpu") if self.applies_hints else ():
                    cluster.ceilings.pop(USER, None)
                    cluster.settle()
            case ["cmd", "window", "dismiss-keyguard"]:
                self.is_locked &= "secure_lock_screen" in self._soc.profile.features
            case ["start" | "stop" as verb, name] if name in services:
                services[name] = "running" if verb == "start" else "stopped"
            case ["settings", "put", _, name, value]:
                self.settings[name] = value
            case ["settings", "delete", _, name]:
                self.settings.pop(name, None)
            case ["dumpsys", "deviceidle", "enable" | "disable" as verb, "deep" | "light" as depth]:
                self.switches[depth] = verb == "enable"
            case ["input", "keyevent", "KEYCODE_WAKEUP" | "KEYCODE_SLEEP" as key]:
                self.switches["awake"] = key == "KEYCODE_WAKEUP"
                self.is_locked |= key == "KEYCODE_SLEEP"
                self._woken_ns = self._soc.now_ns
            case ["cmd", "power", "set-mode", "0" | "1" as mode]:
                if not self._soc.battery.plugged:
                    self.settings["low_power"] = mode
            case ["cmd", "power", "set-fixed-performance-mode-enabled", word]:
                self.switches["fixed_performance"] = word == "true"
            case ["cmd", "connectivity", "airplane-mode", "enable" | "disable" as verb]:
                self.settings["airplane_mode_on"] = f"{verb == 'enable':d}"
            case _:
                return None
        return ""

    def _properties(self) -> dict[str, str]:
        services = {f"init.svc.{name}": state for name, state in self._soc.system.services.items()}
        hints = (
            {_POWER_HINTS: f"{self.switches[_POWER_HINTS]:d}"}
            if _POWER_HAL in self._soc.system.services
            else {}
        )
        return self._soc.profile.properties | services | hints

    def _battery(self) -> str:
        cell = self._soc.battery
        fields = {
            "AC powered": "false",
            "USB powered": str(cell.plugged).lower(),
            "Max charging voltage": 5_000_000,
            "status": 2 if cell.plugged else 3,
            "present": "true",
            "level": round(cell.level_pct),
            "scale": 100,
            "voltage": round(cell.volts * 1000),
            "temperature": round(self._soc.celsius("battery") * 10),
        }
        return "\n".join(
            ["Current Battery Service state:", *(f"  {key}: {value}" for key, value in fields.items())]
        )

    def _thermal_service(self) -> str:
        soc = self._soc
        sources = {name: domain.spec.kind for name, domain in soc.domains.items()} | {
            "skin": "skin",
            "battery": "battery",
        }

        def block(title: str, stale: bool) -> list[str]:
            rows = [
                f"\tTemperature{{mValue={21.0 if stale else soc.celsius(name):.1f}, mType={_HAL_TYPES[kind]}, "
                f"mName={name.upper()}, mStatus=0}}"
                for name, kind in sources.items()
                if kind in _HAL_TYPES
            ]
            return [title, *rows, "\tTemperature{mValue=80.0, mType=8, mName=soc, mStatus=0}"]

        return "\n".join(
            [
                "IsStatusOverride: false",
                f"Thermal Status: {bisect.bisect(_STATUS_SKIN_C, soc.celsius('skin'))}",
                *block("Cached temperatures:", stale=True),
                "HAL Ready: true",
                *block("Current temperatures from HAL:", stale=False),
                "Current cooling devices from HAL:",
            ]
        )
