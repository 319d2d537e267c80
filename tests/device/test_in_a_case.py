"""What the device layer sees reaches a case's verdict."""

import pytest

from hilbench.measure.progress import Observer
from tests.rig.scenarios import codes, emulated, model, run_on

CPU_WORK = {"workload": model(backend="cpu"), "measure": {"duration": 12}}


def test_a_screen_that_went_off_is_noted_and_woken_for_the_next_case(tmp_path):
    device = emulated("retail-pixel", features=["battery", "secure_lock_screen"])
    cases = run_on(device, tmp_path, sweep={"workload.threads": [1, 2]}, **CPU_WORK).cases
    assert [(case.conditions["screen_on"], codes(case)["not-held"]["severity"]) for case in cases] == [
        (True, "note")
    ] * 2


def test_a_jetsons_power_is_that_of_its_input_rail(tmp_path):
    device, drawn_w = emulated("jetson-orin", compute="compute/rk3588.yaml"), []

    class Meter(Observer):
        def progress(self, address, case, activity, share_done):
            drawn_w.append(device.soc.watts)

    (case,) = run_on(device, tmp_path, {"observer": Meter()}, lock={"cpu": "max"}, **CPU_WORK).cases
    assert (list(case.energy.rails_w), case.energy.mean_w) == (
        ["VDD_IN"],
        pytest.approx(max(drawn_w), rel=0.05),
    )
