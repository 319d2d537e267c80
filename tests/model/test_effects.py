"""Effects reported from the field, each through its shipped scenario. Only the direction is checked."""

import itertools

import pytest

from hilbench.measure.run import run
from hilbench.model.arbitration.setup import load_setups
from hilbench.model.arbitration.simulation import simulate
from hilbench.model.arbitration.summary import summarise
from hilbench.model.compute import load_compute
from hilbench.model.predict import predict
from hilbench.scenario.scheduler import Options


@pytest.fixture
def measured(tmp_path):
    """P50 for one item, by variant or swept values."""

    def p50_ms(effect):
        cases = run(f"effect-{effect}", output=tmp_path / effect).cases
        assert {case.status for case in cases} == {"valid"}
        return {
            " ".join(case.params.values()): (case.latency_per_item_ms or case.latency_ms).p50
            for case in cases
        }

    return p50_ms


def falls(*times_ms):
    """Each by more than the emulator's jitter."""
    return all(later < 0.95 * earlier for earlier, later in itertools.pairwise(times_ms))


def arbitrated(name):
    return {variant: summarise(simulate(setup)) for variant, setup in load_setups(name).items()}


def test_a_unet_gains_from_each_step(measured, example, reference):
    ms = measured("unet-fusion")
    assert falls(ms["npu-only"], ms["gpu-npu-gpu"], ms["conv-relu-fused"], ms["fp16"])
    plan = predict(example("unet"), reference, policy="fusion", options=Options(fuse_operators=False))
    assert [segment.unit for segment in plan.segments] == ["gpu", "npu", "gpu"]


def test_a_fine_split_loses_and_a_minimum_segment_mends_it(measured):
    ms = measured("over-split")
    assert falls(ms["split"], ms["gpu-only"])
    assert ms["min-segment"] < 1.03 * ms["gpu-only"]


def test_a_layer_stays_when_the_move_costs_more_than_it_saves(measured, example, reference):
    ms = measured("costly-move")
    assert falls(ms["moved"], ms["stays"])
    stays, moved = (
        predict(
            example("wide-features"),
            reference,
            policy="fusion",
            precision="fp16",
            options=Options(pinned=pins),
        ).layers[1]
        for pins in ({}, {"mix": "npu"})
    )
    assert stays.unit == "gpu"
    assert moved.time_ms < stays.time_ms < moved.time_ms + moved.handoff_ms


def test_fp16_and_fusion_both_help_a_bandwidth_bound_model(measured, example):
    ms = measured("bandwidth")
    assert falls(ms["plain"], ms["fp16"], ms["both"])
    assert falls(ms["plain"], ms["fused"], ms["both"])
    plain = Options(fuse_operators=False)
    plan = predict(example("tone-mapper"), load_compute("snapdragon-8-gen-3"), policy="gpu", options=plain)
    assert plan.share_bound_by("memory") > 0.5


def test_mobilenet_by_unit_and_precision(measured):
    ms = measured("units")
    assert falls(ms["cpu fp32"], ms["gpu fp32"], ms["npu fp32"])
    assert all(falls(ms[f"{unit} fp32"], ms[f"{unit} int8"]) for unit in ("cpu", "gpu", "npu"))


def test_many_nnapi_partitions_lose_to_the_cpu(measured):
    ms = measured("nnapi-partitions")
    assert falls(ms["nnapi"], ms["cpu"])


def test_tuning_a_mali_gpu(measured, example):
    ms = measured("mali-tuning")
    assert falls(ms["default"], ms["tuned"], ms["batch-4"], ms["int8"])
    plan = predict(example("mobilenet-v2"), load_compute("rk3566"), policy="gpu")
    assert falls(plan.compile_ms, plan.cached_compile_ms, plan.latency_ms)


def test_under_several_streams_the_npu_queues_and_the_gpu_is_steadier():
    npu, gpu = (clients[0].latency_ms for clients in arbitrated("several-streams").values())
    assert npu["p50"] < gpu["p50"] < gpu["p99"] < npu["p99"]


def test_a_camera_keeps_its_p99_only_with_priorities():
    first_come, priorities = (clients[0].latency_ms for clients in arbitrated("camera-and-llm").values())
    assert priorities["p99"] < 33.3 < first_come["p99"]
