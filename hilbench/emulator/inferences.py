"""A model's calls. Each is as much work as the scheduler model predicts at the present clocks, times noise."""

import math
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from hilbench.device.site import Launch
from hilbench.emulator.domain import Domain
from hilbench.emulator.soc import Soc
from hilbench.emulator.streams import EmulatedStream
from hilbench.formats import load_graph
from hilbench.formats.graph import Graph
from hilbench.model.compute import Compute
from hilbench.model.predict import Plan, predict
from hilbench.protocol import Event, Exit, Info, Sample
from hilbench.scenario.scheduler import Options

NEVER = 1 << 62

_MEMORY = 0.5  # AR(1): one call's noise carries over to the next
_FRESH_SHARE = math.sqrt(1 - _MEMORY**2)
_STALL_ODDS, _STALL_NOISES = 0.01, 6.0
_FIRST_CALL_FACTOR = 2.0
_LOAD_MS = 5.0


@dataclass(frozen=True, eq=False)
class Cost:
    """A call at one set of clocks. `unit` does most of it; `loads` are each domain's load and activity."""

    plan: Plan
    latency_ns: float
    unit: str
    cores: int
    loads: Mapping[Domain, tuple[float, float]]


class Inferences(EmulatedStream):
    def __init__(self, pid: int, soc: Soc, compute: Compute, launch: Launch, seed: str, cached: bool) -> None:
        super().__init__(pid)
        assert launch.inference
        self.inference, self.relay, self._arrivals = launch.inference, launch.relay, launch.arrivals
        self.cpus: set[int] | None = None
        self.slots = self.relay.slots if self.relay and not self.relay.stage else 0
        self.due_ns = NEVER
        self.began_ns: int | None = None  # of the call under way
        self.work = _FIRST_CALL_FACTOR  # what is left of that call, in predicted latencies
        self._soc, self._compute, self._cached = soc, compute, cached
        self._graph = self._load()
        self._random = random.Random(seed)
        self._gaps = random.Random(self._arrivals.poisson_seed if self._arrivals else 0)
        self._costs: dict[tuple[float, ...], Cost] = {}
        self._calls_at: Counter[Cost] = Counter()
        self._calls_left = math.inf if self.inference.calls is None else self.inference.calls
        self._noise = 0.0
        self._first = True
        self._stopping = False

    def _load(self) -> Graph:
        return load_graph(self.inference.model, self.inference.shape, self.inference.batch)

    def finish(self) -> None:
        self._stopping = True

    def kill(self) -> None:
        super().kill()
        for domain in self._soc.domains.values():
            domain.load = domain.activity = 0.0

    def wake(self) -> list[Event]:
        """At the start of a quantum, for which the clocks stand still."""
        self.cost = self._present_cost()
        if self._stopping and self.began_ns is None:
            return self._end()
        if self.due_ns != NEVER:
            return []
        plan = self.cost.plan
        init_ms = _LOAD_MS + (plan.cached_compile_ms if self._cached else plan.compile_ms)
        self.due_ns = self._soc.now_ns + round(init_ms * 1e6)
        facts = {
            "operators": dict(plan.operators),
            "unsupported": list(plan.unsupported),
            "partitions": plan.partitions,
        }
        return [Info("init_ms", init_ms), Info("plan", facts)]

    def next_start_ns(self) -> int:
        waits_for_a_slot = self.relay and not self._first and not self.slots
        return NEVER if waits_for_a_slot or self._stopping or not self.running else self.due_ns

    def begin(self, now_ns: int) -> None:
        self.began_ns = now_ns
        self.slots -= bool(self.relay and not self._first)

    def complete(self, now_ns: int) -> list[Event]:
        assert self.began_ns is not None
        began_ns, self.began_ns, self.work = self.began_ns, None, self._next_work()
        if self._first:
            self._first = False
            self.due_ns = self._first_arrival(now_ns)
            return [Info("first_ms", (now_ns - began_ns) / 1e6)]
        sample = Sample(began_ns, now_ns - began_ns, self.due_ns if self._arrivals else None)
        self.due_ns = self.due_ns + self._gap_ns() if self._arrivals else now_ns
        self._calls_left -= 1
        self._calls_at[self.cost] += 1
        return [sample] if self._calls_left > 0 else [sample, *self._end()]

    def _end(self) -> list[Event]:
        """With the layers' times at the clocks that most calls had, since a governor starts from idle."""
        self.running = False
        typical = max(self._calls_at, key=self._calls_at.__getitem__, default=self.cost)
        return [Info("layers", typical.plan.layers), Exit(0)]

    def _first_arrival(self, now_ns: int) -> int:
        if not self._arrivals:
            return now_ns
        period_ns = round(1e9 / self._arrivals.rate_hz)
        return -(-now_ns // period_ns) * period_ns + round(self._arrivals.phase_s * 1e9)

    def _gap_ns(self) -> int:
        assert self._arrivals
        periods = 1.0 if self._arrivals.poisson_seed is None else self._gaps.expovariate(1)
        return round(periods * 1e9 / self._arrivals.rate_hz)

    def _next_work(self) -> float:
        sigma = self._soc.profile.noise
        self._noise = _MEMORY * self._noise + self._random.gauss(0, sigma * _FRESH_SHARE)
        stall = (
            self._random.expovariate(1) * _STALL_NOISES * sigma if self._random.random() < _STALL_ODDS else 0
        )
        return math.exp(self._noise) + stall

    def _cores(self, allowed: set[int] | None) -> list[Domain]:
        """The cluster of each of the fastest allowed cores, one for each thread."""
        clusters = sorted(self._soc.of_kind("cpu"), key=lambda domain: -domain.steps[-1])
        cores = [
            cluster for cluster in clusters for cpu in cluster.spec.cpus if allowed is None or cpu in allowed
        ]
        return cores[: self.inference.threads or self._compute.units["cpu"].cores]

    def _present_cost(self) -> Cost:
        # Only some policies look at the skin, and a whole degree is fine enough for them.
        skin_c = (
            math.floor(self._soc.celsius("skin"))
            if self.inference.backend in ("fusion", "npu-priority")
            else 25
        )
        key = (id(self._graph), skin_c, *[domain.actual_hz for domain in self._soc.domains.values()])
        if key not in self._costs:
            self._costs[key] = self._cost(skin_c)
        return self._costs[key]

    def _cost(self, skin_c: float) -> Cost:
        soc, inference, cores = self._soc, self.inference, self._cores(self.cpus)
        shares = {
            kind: d.actual_hz / d.steps[-1] for kind in ("gpu", "npu", "ddr") for d in soc.of_kind(kind)[:1]
        }
        if cores:
            best = sum(core.steps[-1] * core.spec.work_per_cycle for core in self._cores(None))
            shares["cpu"] = sum(core.actual_hz * core.spec.work_per_cycle for core in cores) / best
        plan = predict(
            self._graph,
            self._compute,
            policy=inference.backend,
            precision=inference.precision,
            clock_share=shares,
            threads=inference.threads,
            skin_c=skin_c,
            options=inference.scheduler if isinstance(inference.scheduler, Options) else None,
        )
        loads = {}
        for domain in soc.domains.values():
            kind = domain.spec.kind
            load = plan.busy.get(kind, 0.0) * (
                cores.count(domain) / len(domain.spec.cpus) if domain.spec.cpus else 1
            )
            loads[domain] = load, load * (1 - _stalled_share(plan, kind))
        unit = max(("cpu", "gpu", "npu"), key=lambda name: plan.busy.get(name, 0.0))
        return Cost(plan, plan.latency_ms * 1e6, unit, len(cores), loads)


def _stalled_share(plan: Plan, unit: str) -> float:
    """A layer that memory bounds leaves its unit waiting for most of its time."""
    steps = [step for step in plan.layers if step.unit == unit]
    total_ms = sum(step.time_ms for step in steps)
    return 0.8 * sum(step.time_ms for step in steps if step.bound == "memory") / total_ms if total_ms else 0.0
