"""One clock domain: who asks for which limits, where its governor takes it, and how hot it is."""

import bisect

from hilbench.profile import ClockSpec

NO_CEILING = 1 << 62
USER, THERMAL = "user", "thermal"

_TARGET_LOAD = 0.8
_TARGET_BUS_LOAD = 0.35  # bandwidth governors leave more room, since a busy bus slows everything
_ALWAYS_TOP = ("performance", "rknpu_ondemand", "none")


class Domain:
    def __init__(self, spec: ClockSpec, temp_c: float) -> None:
        self.spec = spec
        self.table = [round(mhz * 1e6) for mhz in spec.steps_mhz]  # in the driver's own order
        self.boost = [round(mhz * 1e6) for mhz in spec.boost_mhz]
        self.steps = sorted({*self.table, *self.boost})
        self.governor = "none" if spec.driver == "none" else spec.governors[0]
        self.floors: dict[str, int] = {}
        self.ceilings: dict[str, int] = {}
        self.low, self.high = self.steps[0], self.steps[-1]  # the limits in effect
        self.fixed: int | None = None  # a vendor's override, which only thermal limits outrank
        self.hardware_cap = NO_CEILING  # LMh: the frequency nodes do not show it
        self.online = not spec.offline
        self.wanted = self.steps[0]
        self.follows_limits = spec.driver == "devfreq"  # `userspace` does, until it is given a frequency
        self.only_votes = any(name in spec.node for name in ("dvfsrc", "gmc_freq"))
        self.others_vote = 0  # which no node shows
        self.min_cpus = len(spec.cpus)  # an idle cluster parks the rest
        self.load = 0.0
        self.activity = 0.0  # the load without stalls on memory, which is what the nodes show
        self.watts = 0.0
        self.temp_c = temp_c

    def settle(self) -> None:
        """Bring the requests into effect: the lowest ceiling and the highest floor, and the ceiling wins."""
        self.high = self.step_at_most(min(self.ceilings.values(), default=NO_CEILING))
        self.low = min(self.step_at_least(max(self.floors.values(), default=0)), self.high)
        if self.governor == "userspace" and self.follows_limits:
            self.wanted = min(max(self.wanted, self.low), self.high)

    def govern(self) -> None:
        if self.only_votes:
            self.others_vote = self.step_at_least(self.actual_hz * self.load / _TARGET_BUS_LOAD)
        if self.governor != "userspace":
            target = _TARGET_BUS_LOAD if self.spec.kind == "ddr" else _TARGET_LOAD
            self.wanted = self.step_at_least(self.freq_hz * self.load / target)

    @property
    def freq_hz(self) -> int:
        """What the nodes show."""
        if self.fixed is not None:
            return min(self.fixed, self.thermal_cap)
        if self.governor in _ALWAYS_TOP:
            return self.high
        # This is read at every tick, and comparing spares the calls of `min` and `max`.
        if self.governor == "powersave" or self.wanted < self.low:
            return self.low
        return self.high if self.wanted > self.high else self.wanted

    @property
    def actual_hz(self) -> int:
        freq_hz = max(self.freq_hz, self.others_vote) if self.only_votes else self.freq_hz
        return self.hardware_cap if freq_hz > self.hardware_cap else freq_hz

    @property
    def active_cpus(self) -> int:
        return len(self.spec.cpus) if self.load else self.min_cpus

    @property
    def thermal_cap(self) -> int:
        return self.ceilings.get(THERMAL, self.steps[-1])

    def step_at_most(self, freq_hz: float) -> int:
        return self.steps[bisect.bisect_right(self.steps, freq_hz, 1) - 1]

    def step_at_least(self, freq_hz: float) -> int:
        return self.steps[bisect.bisect_left(self.steps, freq_hz, 0, len(self.steps) - 1)]

    def level(self, index: int) -> int:
        """The step that many below the top, as power levels and cooling states count."""
        return self.steps[max(-1 - index, -len(self.steps))]

    def level_of(self, freq_hz: int) -> int:
        return len(self.steps) - 1 - self.steps.index(freq_hz)
