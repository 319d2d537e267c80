"""The physics of an emulated SoC: governors, power, heat and throttling, on a clock that its owner advances."""

import math
from dataclasses import dataclass, field

from hilbench.emulator.domain import NO_CEILING, THERMAL, USER, Domain
from hilbench.profile import Profile, Trip

QUANTUM_NS = 100_000_000
BOOTED_AT_NS = 1000 * 10**9
WORK_QUEUE_DELAY_NS = 20_000_000

_QUANTA_PER_POLL = 5
_POWER_EXPONENT = 2.4  # frequency times voltage squared
_BATTERY_TAU_S = 300.0
_BATTERY_JOULES = 65_000.0
_OVERRUN_C = 3.0


@dataclass
class Throttle:
    trip: Trip
    domain: Domain
    state: int = 0


@dataclass
class BatteryCell:
    temp_c: float
    level_pct: float = 80.0
    plugged: bool = False
    volts: float = 4.0


@dataclass
class System:
    """State that belongs to no clock."""

    services: dict[str, str]
    wake_locks: set[str] = field(default_factory=set)
    dma_latency_us: int | None = None
    kernel_log: list[str] = field(default_factory=list)
    background_load: float = 0.01
    busy_ticks: float = 0.0
    idle_ticks: float = 0.0


class Soc:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.now_ns = BOOTED_AT_NS
        self.system = System(dict.fromkeys(profile.services, "running"))
        self.domains = {spec.name: Domain(spec, 0.0) for spec in profile.clocks if not spec.decoy_of}
        self.throttles = [
            Throttle(trip, self.domains[name]) for trip in profile.thermal.trips for name in trip.limits
        ]
        self.battery = BatteryCell(0.0, plugged="charger" in profile.features)
        self.forced_c: dict[str, float] = {}  # from a zone's emul_temp
        self.joules = dict.fromkeys(self.domains, 0.0)
        self.watts = profile.thermal.idle_watts
        self._pending: dict[str, int] = {}
        self._quanta = 0
        self.soak_at(profile.thermal.ambient)

    def soak_at(self, ambient_c: float) -> None:
        """As if the device had lain idle at this temperature."""
        thermal = self.profile.thermal
        self.ambient_c = ambient_c
        self.skin_c = self.battery.temp_c = ambient_c + thermal.idle_watts * thermal.skin_c_per_w
        for domain in self.domains.values():
            domain.temp_c = self.skin_c

    def of_kind(self, kind: str) -> list[Domain]:
        return [domain for domain in self.domains.values() if domain.spec.kind == kind and domain.online]

    def celsius(self, source: str) -> float:
        if source in self.forced_c:
            return self.forced_c[source]
        if source in self.domains:
            return self.domains[source].temp_c
        return self.skin_c if source == "skin" else self.battery.temp_c

    def settle_later(self, domain: Domain) -> None:
        self._pending[domain.spec.name] = self.now_ns + WORK_QUEUE_DELAY_NS

    @property
    def next_quantum_ns(self) -> int:
        return BOOTED_AT_NS + (self._quanta + 1) * QUANTUM_NS

    def advance_to(self, time_ns: int) -> None:
        self.now_ns = max(time_ns, self.now_ns)
        for name in [name for name, due_ns in self._pending.items() if due_ns <= time_ns]:
            del self._pending[name]
            self.domains[name].settle()
        while self.next_quantum_ns <= time_ns:
            self._quanta += 1
            self._heat(QUANTUM_NS / 1e9)
            for domain in self.domains.values():
                domain.govern()
            if self._quanta % _QUANTA_PER_POLL == 0:
                for throttle in self.throttles:
                    self._poll(throttle)

    def _heat(self, seconds: float) -> None:
        thermal, system = self.profile.thermal, self.system
        die_lag = -math.expm1(-seconds / thermal.die_tau_s)
        self.watts = thermal.idle_watts
        for name, domain in self.domains.items():
            spec = domain.spec
            domain.watts = (
                domain.load
                and spec.watts * domain.load * (domain.actual_hz / domain.steps[-1]) ** _POWER_EXPONENT
            )
            domain.temp_c += (self.skin_c + domain.watts * spec.c_per_w - domain.temp_c) * die_lag
            self.watts += domain.watts
            self.joules[name] += domain.watts * seconds
            if spec.cpus:
                busy = min(domain.load + system.background_load, 1.0)
                system.busy_ticks += 100 * seconds * len(spec.cpus) * busy
                system.idle_ticks += 100 * seconds * len(spec.cpus) * (1 - busy)
        settled_c = self.ambient_c + self.watts * thermal.skin_c_per_w
        self.skin_c -= (settled_c - self.skin_c) * math.expm1(-seconds / thermal.skin_tau_s)
        self.battery.temp_c += (self.skin_c - self.battery.temp_c) * seconds / _BATTERY_TAU_S
        if not self.battery.plugged:
            self.battery.level_pct = max(
                self.battery.level_pct - 100 * self.watts * seconds / _BATTERY_JOULES, 0.0
            )

    def _poll(self, throttle: Throttle) -> None:
        trip, domain, before = throttle.trip, throttle.domain, throttle.state
        if trip.by == "daemon" and "running" not in self.system.services.values():
            return
        over_c = self.celsius(trip.follows) - trip.at
        # The cap deepens with the excess, so that a slow sensor does not drive it to the bottom at once.
        deepest = math.ceil((len(domain.steps) - 1) * min(0.25 + over_c / _OVERRUN_C, 1.0))
        if over_c >= 0 and before < deepest:
            throttle.state += 1
        elif over_c < -trip.hysteresis and before:
            throttle.state -= 1
        if throttle.state or before:
            self._enforce(domain, trip.by, newly=not before)

    def _enforce(self, domain: Domain, mechanism: str, newly: bool) -> None:
        state = max(t.state for t in self.throttles if t.domain is domain and t.trip.by == mechanism)
        if mechanism in ("lmh", "firmware"):
            domain.hardware_cap = domain.level(state) if state else NO_CEILING
            if newly and mechanism == "lmh":
                line = f"lmh_dcvs: cpu{min(domain.spec.cpus, default=0)} throttled to {domain.level(state) // 1000}"
                self.system.kernel_log.append(f"[{self.now_ns / 1e9:12.6f}] {line}")
        else:
            # A daemon writes the very node that a lock uses.
            domain.ceilings[USER if mechanism == "daemon" else THERMAL] = domain.level(state)
            domain.settle()
