"""Android's services are asked once between two launches, and what they said never hides a change."""

import collections

import pytest

from hilbench.device.vitals import LMH_LOG
from hilbench.measure.progress import Observer
from tests.measure.meddler import Meddler
from tests.rig.scenarios import codes, emulated, model, run_on

THREE_BRIEF_CASES = {
    "workload": model(backend="cpu"),
    "measure": {"warmup": 0, "iterations": 2},
    "sweep": {"params.n": [1, 2, 3]},
}


class AfterEachCase(Observer):
    def __init__(self, action):
        self.action = action

    def case_finished(self, case):
        self.action()


def test_a_further_case_asks_each_question_once(tmp_path, monkeypatch):
    device, asked = emulated(), [collections.Counter()]
    answer = device.android.run

    def counting(argv, root):
        asked[-1][" ".join(argv)] += 1
        return answer(argv, root)

    monkeypatch.setattr(device.android, "run", counting)
    observer = AfterEachCase(lambda: asked.append(collections.Counter()))

    run_on(device, tmp_path, {"observer": observer}, **THREE_BRIEF_CASES)

    assert {"dumpsys battery", "dumpsys thermalservice", "dumpsys power"} <= set(asked[2])
    # The kernel's log is no service: what a launch adds to it needs a reading on either side.
    assert [question for question, count in asked[2].items() if count > 1] == [" ".join(LMH_LOG.argv)]


@pytest.mark.parametrize(("pause_s", "hooks"), [(1, {}), (0, {"before_case": {"device": "true"}})])
def test_a_screen_that_went_off_between_cases_is_turned_on_again(tmp_path, pause_s, hooks):
    device = emulated()

    def turn_off():
        device.soc.advance_to(device.soc.now_ns + pause_s * 10**9)
        device.android.switches["awake"] = False

    run = run_on(device, tmp_path, {"observer": AfterEachCase(turn_off)}, hooks=hooks, **THREE_BRIEF_CASES)

    assert [(case.conditions["screen_on"], "not-held" in codes(case)) for case in run.cases] == [
        (True, False)
    ] * 3


def test_a_screen_that_goes_off_during_a_brief_launch_is_seen(tmp_path):
    device = emulated()
    meddler = Meddler(lambda: device.android.switches.update(awake=False))
    sections = THREE_BRIEF_CASES | {"sweep": {}, "conditions": {"screen": "on"}}

    run = run_on(device, tmp_path, {"observer": meddler}, **sections)

    assert "not-held" in codes(run.cases[0])
