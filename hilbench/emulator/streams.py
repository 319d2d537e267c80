"""A model's inferences, and the sampler, on the virtual clock."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import asdict

from hilbench.device.site import Inference
from hilbench.emulator.domain import Domain
from hilbench.emulator.soc import Soc
from hilbench.model.compute import Compute
from hilbench.model.graphs import load_graph
from hilbench.model.options import Options
from hilbench.model.predict import Plan, predict
from hilbench.protocol import Event, Exit, Info, Sample, Tick

_MEMORY = 0.5  # AR(1): one call's noise carries over to the next
_STALL_ODDS, _STALL_NOISES = 0.01, 6.0
_FIRST_CALL_FACTOR = 2.0
_LOAD_MS = 5.0


class EmulatedStream:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.running = False

    def go(self) -> None:
        self.running = True

    def finish(self) -> None: ...

    def kill(self) -> None:
        self.running = False

    def peak_memory_mb(self) -> float | None:
        return None

    def run_until(self, time_ns: int) -> list[Event]:
        """What happens from now until then, during which the clocks stand still."""
        raise NotImplementedError


class Sampler(EmulatedStream):
    def __init__(self, pid: int, soc: Soc, read: Callable[[], list[str]], rate_hz: float) -> None:
        super().__init__(pid)
        self._read = read
        self._period_ns = round(1e9 / rate_hz)
        self._due_ns = soc.now_ns

    def run_until(self, time_ns: int) -> list[Event]:
        times = range(self._due_ns, time_ns, self._period_ns)
        self._due_ns += len(times) * self._period_ns
        values = self._read() if times else []
        return [Tick(time, values) for time in times]


class Inferences(EmulatedStream):
    """Each call takes what the scheduler model predicts at the present clocks, times seeded noise."""

    def __init__(self, pid: int, soc: Soc, compute: Compute, job: Inference, seed: str, cached: bool) -> None:
        super().__init__(pid)
        self.cpus: set[int] | None = None
        self._soc, self._compute, self._job, self._cached = soc, compute, job, cached
        self._graph = load_graph(job.model, job.shape, job.batch)
        self._random = random.Random(seed)
        self._plans: dict[tuple[float, ...], Plan] = {}
        self._calls_left = math.inf if job.calls is None else job.calls
        self._noise = 0.0
        self._began_ns: int | None = None
        self._work = _FIRST_CALL_FACTOR  # what is left of this call, in predicted latencies
        self._first = True

    def finish(self) -> None:
        self._calls_left = min(self._calls_left, 1)

    def kill(self) -> None:
        super().kill()
        for domain in self._soc.domains.values():
            domain.load = 0.0

    def run_until(self, time_ns: int) -> list[Event]:
        plan, events = self._plan(), []
        if self._began_ns is None:
            init_ms = _LOAD_MS + (plan.cached_compile_ms if self._cached else plan.compile_ms)
            self._began_ns = self._soc.now_ns + round(init_ms * 1e6)
            events += self._announce(plan, init_ms)
        now_ns, latency_ns = max(self._soc.now_ns, self._began_ns), plan.latency_ms * 1e6
        if now_ns < time_ns:
            self._load_domains(plan)
        while (end_ns := now_ns + max(round(self._work * latency_ns), 1)) <= time_ns:
            if self._first:
                events.append(Info("first_ms", (end_ns - self._began_ns) / 1e6))
            else:
                events.append(Sample(self._began_ns, end_ns - self._began_ns))
                self._calls_left -= 1
            if self._calls_left <= 0:
                self.kill()
                return [*events, Exit(0)]
            self._first, self._work = False, self._next_work()
            now_ns = self._began_ns = end_ns
        self._work -= max(time_ns - now_ns, 0) / latency_ns
        return events

    def _announce(self, plan: Plan, init_ms: float) -> list[Event]:
        layers = [asdict(step) for step in plan.layers]
        facts = {"operators": dict(plan.operators), "unsupported": list(plan.unsupported), "layers": layers}
        return [Info("init_ms", init_ms), Info("plan", facts | {"segments": len(plan.segments)})]

    def _next_work(self) -> float:
        sigma = self._soc.profile.noise
        self._noise = _MEMORY * self._noise + self._random.gauss(0, sigma * math.sqrt(1 - _MEMORY**2))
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
        return cores[: self._job.threads or self._compute.units["cpu"].cores]

    def _plan(self) -> Plan:
        soc, job, cores = self._soc, self._job, self._cores(self.cpus)
        shares = {
            kind: d.actual_hz / d.steps[-1] for kind in ("gpu", "npu", "ddr") for d in soc.of_kind(kind)[:1]
        }
        if cores:
            shares["cpu"] = sum(core.actual_hz for core in cores) / sum(
                core.steps[-1] for core in self._cores(None)
            )
        # Only some policies look at the skin, and a whole degree is fine enough for them.
        skin_c = math.floor(soc.celsius("skin")) if job.backend in ("fusion", "npu-priority") else 25
        key = (*shares.values(), skin_c)
        if key not in self._plans:
            self._plans[key] = predict(
                self._graph,
                self._compute,
                policy=job.backend,
                precision=job.precision,
                clock_share=shares,
                threads=job.threads,
                skin_c=skin_c,
                options=job.scheduler if isinstance(job.scheduler, Options) else None,
            )
        return self._plans[key]

    def _load_domains(self, plan: Plan) -> None:
        cores: Sequence[Domain] = self._cores(self.cpus)
        for domain in self._soc.domains.values():
            used = cores.count(domain) / len(domain.spec.cpus) if domain.spec.cpus else 1.0
            domain.load = min(plan.busy.get(domain.spec.kind, 0.0) * used, 1.0)
