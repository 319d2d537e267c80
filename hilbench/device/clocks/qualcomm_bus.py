"""Qualcomm's memory clocks. The highest vote wins, so a lock is a floor, and a pin only at the top step."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from hilbench.device.change import Change, set_node
from hilbench.device.clocks import devfreq
from hilbench.device.clocks.clock import FLOOR_NOTE, Clock, listed_steps
from hilbench.device.clocks.limits import LimitClock
from hilbench.device.probe import Probe, integer, scaled
from hilbench.device.target import Nodes

BUS_DCVS = "/sys/devices/system/cpu/bus_dcvs"
PATTERNS = (f"{BUS_DCVS}/*/available_frequencies", f"{BUS_DCVS}/*/boost_freq")

# A vote is MiB/s over a bus this many bytes wide. The CPU's voter nearest to DDR comes first.
_VOTERS = ((r"cpu.*-ddr-bw|llccbw", 4), (r"qcom,cpubw", 16))


@dataclass(frozen=True, kw_only=True)
class BusDcvsClock(Clock):
    def _limit(self, min_hz: int, max_hz: int) -> Change:
        return set_node(self.name, f"{self.path}/boost_freq", str(min_hz // 1000))

    def _probes(self) -> Iterator[Probe]:
        yield Probe("freq_hz", f"{self.path}/cur_freq", scaled(1000))
        yield Probe("min_hz", f"{self.path}/boost_freq", scaled(1000))


@dataclass(frozen=True, kw_only=True)
class VoterClock(LimitClock):
    votes: tuple[int, ...]

    def _text(self, freq_hz: int) -> str:
        return str(self.votes[self.steps_hz.index(freq_hz)])

    def _probes(self) -> Iterator[Probe]:
        yield Probe("freq_hz", f"{self.path}/cur_freq", self._vote_hz)
        yield Probe("min_hz", self.min_node, self._vote_hz)

    def _vote_hz(self, text: str) -> int | None:
        vote = integer(text)
        return None if vote is None else self.nearest_step(vote * self.unit_hz)


def discover(nodes: Nodes) -> Iterator[Clock]:
    for block in ("DDR", "LLCC", "L3"):
        folder = f"{BUS_DCVS}/{block}"
        if f"{folder}/available_frequencies" not in nodes:
            continue
        steps = listed_steps(nodes[f"{folder}/available_frequencies"], 1000)
        yield BusDcvsClock(
            name=block.lower(),
            kind="ddr" if block == "DDR" else "other",
            driver="bus_dcvs",
            path=folder,
            steps_hz=steps,
            obstacle=None
            if steps and f"{folder}/boost_freq" in nodes
            else "it has no table or no boost_freq",
            note=FLOOR_NOTE,
            has_ceiling=False,
        )
    yield from list(_voters(nodes))[:1]


def _voters(nodes: Nodes) -> Iterator[Clock]:
    for pattern, width in _VOTERS:
        for folder in devfreq.folders(nodes):
            votes = listed_steps(nodes.get(f"{folder}/available_frequencies"))
            if votes and re.search(pattern, devfreq.name_of(folder, nodes)):
                unit_hz = (1 << 20) // width
                yield VoterClock(
                    name="ddr-vote",
                    kind="ddr",
                    driver="bandwidth",
                    path=folder,
                    steps_hz=tuple(vote * unit_hz for vote in votes),
                    votes=votes,
                    note=f"{FLOOR_NOTE}; its steps are worked out from bandwidth votes",
                    has_ceiling=False,
                    min_node=f"{folder}/min_freq",
                    max_node=f"{folder}/max_freq",
                    cur_node=None,
                    unit_hz=unit_hz,
                    release=("0", "0"),
                )
