"""Seeded runs with 5% noise, for false alarms and for locating a cliff."""

import tempfile

from tests.rig.scenarios import emulated, model, run_on

_KINDS = (
    {"workload": model(), "lock": {"gpu": "50%", "cpu": "50%", "ddr": "max"}},
    {"workload": model(backend="npu")},
    {"workload": model(backend="cpu"), "lock": {"cpu": "50%"}, "load": {"rate": 30}},
    {"workload": model("unet", "fusion"), "experiment": {"type": "fusion", "expect_fusion": True}},
    {"workload": model(), "lock": {"gpu": "min"}, "experiment": "soak", "measure": {"duration": 40}},
)


def healthy_case(seed):
    """The kinds of run take turns. None comes near a trip point."""
    with tempfile.TemporaryDirectory() as folder:
        return run_on(emulated(noise=0.05), folder, seed=seed, **_KINDS[seed % len(_KINDS)]).cases[0]


def cliff_error_s(seed):
    """How far the cliff that latency alone shows is from when the emulated GPU first lost a step."""
    device = emulated(
        noise=0.05, thermal={"trips": [{"follows": "skin", "at": 30 + seed % 4, "limits": ["gpu"]}]}
    )
    sections = {"workload": model(), "lock": {"gpu": "max", "ddr": "max"}, "measure": {"duration": 75}}
    with tempfile.TemporaryDirectory() as folder:
        facts = run_on(device, folder, seed=seed, experiment="soak", **sections).cases[0].experiment
    return float("inf") if facts["cliff_s"] is None else abs(facts["cliff_s"] - facts["throttled_from_s"])
