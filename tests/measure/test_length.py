"""Where a warm-up ends, and what becomes of a duration that a program cannot keep."""

import json

import numpy as np
import pytest

import hilbench
from hilbench.measure.stopping import Tally
from hilbench.protocol import Sample
from tests.rig.scenarios import codes, write_scenario


@pytest.mark.parametrize("final_ms", [0.04, 1, 4, 12])
def test_a_warm_up_outlasts_a_governor_that_ramps_in_steps(final_ms):
    """The clock rises by a quarter every 0.1 s, for 0.7 s."""
    for seed in range(3):
        tally, now_ns, noise = Tally(None, 1, None, 60), 1, np.random.default_rng(seed)
        while not tally.count:
            steps_left = max(7 - now_ns // 10**8, 0)
            duration_ns = round(final_ms * 1e6 * 1.25**steps_left * noise.lognormal(0, 0.03))
            tally.add(Sample(now_ns, duration_ns))
            now_ns += duration_ns
        assert 0.7e9 < now_ns < 1.6e9 and not tally.unsteady


def test_only_a_soak_refuses_a_duration_that_the_program_cannot_keep(tmp_path):
    program, model = tmp_path / "llama-bench", tmp_path / "m.gguf"
    result = json.dumps({"n_gen": 4, "avg_ts": 2, "backends": "CPU", "samples_ns": [2e9] * 5})
    program.write_text(f"#!/bin/sh\necho '{result}'\n")
    program.chmod(0o755)
    model.write_text("weights")
    sections = {
        "workload": {"runtime": "llama-bench", "model": model.name, "program": program.name},
        "measure": {"duration": "5s"},
        "conditions": {"max_busy": "off"},
    }
    [case] = hilbench.run(write_scenario(tmp_path, **sections), "local", tmp_path / "run").cases
    assert (
        case.status == "valid" and "`measure.duration` had no effect" in codes(case)["not-applied"]["message"]
    )
    with pytest.raises(hilbench.InputError, match=r"A soak needs `runtime: llama\.cpp`"):
        hilbench.run(write_scenario(tmp_path, experiment="soak", **sections), "local", tmp_path / "soak")
