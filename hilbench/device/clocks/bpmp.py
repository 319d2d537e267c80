"""The memory clock of Jetsons from TX2 to Orin, which a firmware called BPMP sets. Its nodes need root."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hilbench.device.change import Change
from hilbench.device.clocks.clock import NO_TABLE, Clock, listed_steps
from hilbench.device.probe import Probe, integer, scaled
from hilbench.device.steps import Await, Read, Result, Step, Write
from hilbench.device.target import Nodes

BPMP = "/sys/kernel/debug/bpmp/debug"
EMC = f"{BPMP}/clk/emc"
RATE, LOCKED = f"{EMC}/rate", f"{EMC}/mrq_rate_locked"
HALTED = f"{BPMP}/bwmgr/bwmgr_halt"  # on Orin, the bandwidth manager overrules a locked rate
_TABLE_KHZ = f"{BPMP}/emc/possible_rates"
_POWER_MODE_CAPS = ("/sys/kernel/nvpmodel_clk_cap/emc", "/sys/kernel/nvpmodel_emc_cap/emc_iso_cap")
PATTERNS = (f"{EMC}/m*_rate", LOCKED, HALTED, _TABLE_KHZ, *_POWER_MODE_CAPS)


@dataclass(frozen=True, kw_only=True)
class EmcClock(Clock):
    switches: tuple[str, ...]  # while all are 1, the rate that is written stays

    def _limit(self, min_hz: int, max_hz: int) -> Change:
        steps = self._fix(str(max_hz), ["1"] * len(self.switches))
        return Change(
            self.name,
            (*steps, Await(RATE, str(max_hz))),
            self._undo,
            tuple(map(Read, (RATE, *self.switches))),
        )

    def _fix(self, rate: str, positions: Sequence[str]) -> list[Step]:
        ending = list(zip(self.switches, positions, strict=True))
        return [
            *(Write(switch, "1") for switch in self.switches),
            Write(RATE, rate),
            *(Write(switch, position) for switch, position in ending if position != "1"),
            *(Await(switch, position) for switch, position in ending),
        ]

    def _undo(self, found: Sequence[Result]) -> Sequence[Step] | None:
        rate, *positions = (result.text for result in found)
        return self._fix(rate, positions) if all(result.ok for result in found) else None

    def _probes(self) -> Iterator[Probe]:
        yield Probe("freq_hz", RATE, scaled(1))


def discover(nodes: Nodes) -> Iterator[Clock]:
    if not nodes.get(LOCKED):
        return
    steps, note = listed_steps(nodes.get(_TABLE_KHZ), 1000), None
    if not steps:
        steps = listed_steps(" ".join(nodes.get(f"{EMC}/{end}_rate") or "" for end in ("min", "max")))
        note = "the firmware lists no steps; these are its two ends"
    # While the rate is locked, the cap's node shows that rate instead.
    caps = [cap for path in _POWER_MODE_CAPS if (cap := integer(nodes.get(path))) and nodes[LOCKED] == "0"]
    if caps and steps and steps[0] <= min(caps) < steps[-1]:
        steps = tuple(step for step in steps if step <= min(caps))
        note = "the steps above the power mode's cap are left out"
    yield EmcClock(
        name="emc",
        kind="ddr",
        driver="bpmp",
        path=EMC,
        steps_hz=steps,
        obstacle=None if steps else NO_TABLE,
        note=note,
        has_range=False,
        switches=tuple(switch for switch in (LOCKED, HALTED) if nodes.get(switch)),
    )
