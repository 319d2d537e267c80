"""Time in which the workload did not run at all, or ran on slow cores."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hilbench.errors import InputError
from hilbench.explanation.advice.base import Advice, Situation
from hilbench.inputs.units import format_hz, format_ms
from hilbench.results.labels import counted, listed
from hilbench.results.samples import SAMPLES, read_columns
from hilbench.vocabulary import is_cpu

MOST_GAIN = 0.9  # the longest wait of any thread can be nearly the whole call
MIN_WAIT = 0.15
HEADROOM = 0.8  # the share of the time that a paced load may take


def too_many_threads(situation: Situation) -> Iterator[Advice]:
    found = situation.case.finding("contended")
    if not found or found.evidence.get("in_the_way") not in ("own threads", "both"):
        return
    cores = _allowed_cores(situation)
    threads = situation.case.threads or situation.workload.get("threads") or 0
    if cores and threads > cores:
        yield Advice(
            "fewer-threads",
            f"Use {counted(cores, 'thread')}, one for each core that it may run on.",
            f"{threads} threads shared {counted(cores, 'core')}. {_wait_sentence(situation)}",
            min(_waiting_share(situation), 1 - cores / threads),
            "estimated",
            situation.dotted("workload", threads=cores),
            "mean",
        )
    elif situation.qos.get("cpus"):
        evidence = f"Its threads outnumbered the cores of `qos.cpus`. {_wait_sentence(situation)}"
        gain, settings = min(_waiting_share(situation), MOST_GAIN), situation.dotted("qos", cpus=[])
        yield Advice("more-cores", "Let it run on every core.", evidence, gain, "bound", settings, "mean")


def rival(situation: Situation) -> Iterator[Advice]:
    """The stages of a pipeline are meant to share the device."""
    found = situation.case.finding("contended")
    if (
        not found
        or found.evidence.get("in_the_way") == "own threads"
        or situation.case.settings.get("pipeline")
    ):
        return
    if (gain := min(_waiting_share(situation), MOST_GAIN)) < MIN_WAIT:
        return
    if found.evidence.get("in_the_way") == "both":
        gain /= 2  # its own threads have the rest
    who = listed(list(situation.streams)[1:]) or "Other processes"
    evidence = f"{who} ran on its cores. {_wait_sentence(situation)}"
    if remedy := _beside_streams(situation) if len(situation.streams) > 1 else _by_its_qos(situation):
        change, settings = remedy
        yield Advice("rival", change, evidence, gain, "estimated", settings, "mean")
    elif found.severity == "suspect":  # every device has some other work, and the scenario may allow much
        change = "Stop the other work on the device."
        needs = "No setting does that. These lines keep the case suspect until hardly any is left."
        deny = list(dict.fromkeys([*situation.case.settings.get("deny", ()), "contended"]))
        yield Advice("quiet-device", change, evidence, gain, "estimated", {"deny": deny}, "mean", needs)


def _beside_streams(situation: Situation) -> tuple[str, dict[str, Any]]:
    lead, *others = situation.streams
    if pinned := [name for name in others if situation.section("qos", name).get("cpus")]:
        change = f"Let {listed(pinned)} use the cores that {lead} does not."
        return change, {f"streams.{name}.qos.cpus": [] for name in pinned}
    change = f"Make {listed(others)} give way to {lead}, and so slower."
    return change, {f"streams.{name}.qos.nice": 19 for name in others}


def _by_its_qos(situation: Situation) -> tuple[str, dict[str, Any]] | None:
    qos = situation.qos
    if qos.get("cpus"):
        change = (
            f"Unpin it from the cores of `qos.cpus` ({', '.join(qos['cpus'])}), or stop the other work there."
        )
        return change, situation.dotted("qos", cpus=[])
    if qos.get("nice", 0) > 0:
        return "Give it its usual priority back.", situation.dotted("qos", nice=0)
    if situation.device.get("android") and "nice" not in qos:
        return "Close other apps, or give it priority over them.", situation.dotted("qos", nice=-10)
    return None


def _waiting_share(situation: Situation) -> float:
    found, mean_ms = situation.case.finding("contended"), situation.case.service_ms.mean
    return float(found.evidence.get("wait_ms", 0.0) / mean_ms) if found and mean_ms else 0.0


def _wait_sentence(situation: Situation) -> str:
    mean_ms = situation.case.service_ms.mean or 0.0
    wait_ms = _waiting_share(situation) * mean_ms
    return f"On average, a call of {format_ms(mean_ms)} ms waited {format_ms(wait_ms)} ms for a CPU."


def _allowed_cores(situation: Situation) -> int | None:
    path = situation.run.case_folder(situation.case) / SAMPLES
    wanted: dict[str, type] = dict.fromkeys(("round", "attempt", "stream", "allowed_cores"), np.int32)
    try:
        columns = read_columns(path, wanted, np.int64, b"0", {b"warmup": b"1", b"measure": b"0"}, False)
    except InputError:  # it has no counters
        return None
    cores = columns["allowed_cores"][(columns["stream"] == 0) & (columns["allowed_cores"] > 0)]
    return int(np.median(cores)) if len(cores) else None


def queue(situation: Situation) -> Iterator[Advice]:
    pacing, latency_ms = situation.case.pacing, situation.case.latency_ms.mean
    if not (pacing and latency_ms and (service_ms := pacing.service_ms.mean)):
        return
    if pacing.rate_hz * service_ms > 1e3:
        rate_hz = float(f"{HEADROOM * 1e3 / service_ms:.2g}")
        yield Advice(
            "lower-rate",
            "Send calls no faster than it can serve them.",
            f"One arrives every {format_ms(1e3 / pacing.rate_hz)} ms and takes {format_ms(service_ms)} ms, "
            "so they queue.",
            1 - service_ms / latency_ms,
            "estimated",
            situation.dotted("load", rate=int(rate_hz) if rate_hz >= 10 else rate_hz),
            "mean",
        )


def little_cores(situation: Situation) -> Iterator[Advice]:
    """A big core also does more in each cycle, so the gain is larger than the clocks say."""
    clocks = situation.device.get("clocks") or {}
    little, big = (max(clocks.get(f"cpu.{name}") or [0]) for name in ("little", "big"))
    names = {name.removeprefix("cpu.") for name in situation.qos.get("cpus", ())}
    if names == {"little"} and 0 < little < big and is_cpu(situation.workload.get("backend")):
        evidence = (
            f"It is pinned to the little cores, of {format_hz(little)}. The big ones reach {format_hz(big)}."
        )
        settings = situation.dotted("qos", cpus=["big"])
        yield Advice(
            "big-cores", "Run it on the big cores.", evidence, 1 - little / big, "estimated", settings
        )
