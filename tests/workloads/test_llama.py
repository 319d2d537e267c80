import json

import pytest

from hilbench.workloads.llama import devices, log
from tests.workloads.conftest import succeeded

TEST = {"n_gen": 4, "avg_ts": 2, "backends": "OpenCL,HTP", "gpu_info": "Adreno, Hexagon", "n_gpu_layers": 99}


def load(buffers, asked=29, splits=None):
    lines = [f"load_tensors: offloaded {asked}/29 layers to GPU"]
    lines += [
        f"load_tensors: {name:>12} model buffer size = {size:8.2f} MiB" for name, size in buffers.items()
    ]
    return "\n".join([*lines, *([f"sched_reserve: {splits}"] if splits else []), ""])


def result(device):
    return json.dumps(TEST | {"devices": device}) + "\n"


def placements(text):
    return [reading.outcome.placement for reading in log.read(text)]


def test_a_build_with_two_backends_is_credited_to_the_device_that_was_named():
    rows = [
        f"| m | OpenCL,HTP | 99 | 6 | {dev} | pp256 | 9.50 ± 0.25 |" for dev in ("HTP0", "GPUOpenCL", "none")
    ]
    readings = log.read("\n".join(["| model | backend | ngl | threads | dev | test | t/s |", *rows]))

    assert [(each.outcome.placement.delegate, each.outcome.placement.fallback) for each in readings] == [
        ("HTP", "unknown"),
        ("OpenCL", "unknown"),
        (None, "none"),
    ]
    assert {each.outcome.threads for each in readings} == {6}
    assert placements(result("auto"))[0].delegate is None
    assert placements("ggml_opencl: could not find any platform\n" + result("HTP0"))[0].fallback == "unknown"


@pytest.mark.parametrize(
    ("loaded", "fallback", "share"),
    [
        (load({}), "unknown", None),
        (load({"CPU_Mapped": 700}), "full", 0),
        (load({"CPU": 700, "HTP0": 0}), "full", 0),
        (load({"CPU": 200, "HTP0": 1, "HTP0-REPACK": 599}), "none", 1),
        (load({"CPU": 780, "HTP0": 20}), "partial", 0.025),
        (load({"CPU": 100, "CPU_REPACK": 100, "HTP0-REPACK": 600}), "partial", 0.75),
        (load({"CPU": 200, "HTP0": 600}, asked=25), "partial", 0.75),
        (load({"CPU": 200, "HTP0": 600}, splits="graph splits = 58"), "partial", 0.75),
        (load({"CPU": 200, "HTP0": 600}, splits="graph splits = 30 (with bs=512), 2 (with bs=1)"), "none", 1),
        (
            load({"CPU": 900, "HTP0": 600}, splits="graph: nodes = 9, splits = 2, input objects = 4"),
            "none",
            1,
        ),
        (load({"CPU": 200, "HTP0": 300, "HTP1": 300}, splits="graph: nodes = 9, splits = 7 / 3"), "none", 1),
        (load({"CPU": 0, "HTP0": 0}) + load({"CPU": 200, "HTP0": 600}), "none", 1),
    ],
    ids=lambda value: None if not isinstance(value, str) or len(value) < 9 else "load",
)
def test_the_weights_buffers_decide_and_not_the_layers_that_were_asked_for(loaded, fallback, share):
    (placement,) = placements(loaded + result("HTP0"))

    assert (placement.delegate, placement.fallback, placement.delegated_share) == ("HTP", fallback, share)


def test_each_test_of_a_verbose_log_has_the_load_of_its_own_device():
    text = (
        load({"CPU": 780, "HTP0": 20})
        + result("HTP0")
        + load({"CPU": 200, "OpenCL": 600})
        + result("GPUOpenCL")
    )

    assert [each.fallback for each in placements(text)] == ["partial", "none"]
    assert placements(load({"CPU": 200, "OpenCL": 600}) + result("auto"))[0].delegate == "OpenCL"


@pytest.mark.parametrize(
    ("backend", "device"), [(None, "none"), ("cpu", "none"), ("gpu", "Vulkan0"), ("npu", "HTP0:0")]
)
def test_the_device_for_a_backend(backend, device):
    assert devices.chosen(["BLAS", "HTP0:0", "Vulkan0", "Vulkan1"], backend) == device


def test_every_case_names_its_device_unless_the_build_is_too_old(measure, stand_ins):
    workload = {"runtime": "llama-bench", "model": stand_ins.file("m.gguf"), "generated_tokens": 40}
    workload |= {"prompt_tokens": 60}
    cases = measure(
        workload | {"program": stand_ins.program("llama_bench")},
        stand_ins.address,
        cpu={"threads": 2},
        gpu={"backend": "gpu"},
        partly={"backend": "npu", "accelerator": "HTP0", "args": "-ngl 5"},
        no_gpu={"backend": "gpu", "env": {"STAND_IN": "no_gpu"}},
        old={"env": {"STAND_IN": "old"}},
    )

    timed = [call for call in stand_ins.calls("llama_bench") if "-m" in call and "-v" not in call]
    named = [call[call.index("-dev") + 1] if "-dev" in call else None for call in timed]
    assert named == ["none", "GPUOpenCL", "HTP0", "none", None]
    assert ["-nopo" in call for call in timed] == [True, False, False, False, True]
    assert {
        name: (case.placement.fallback, case.placement.delegated_share) for name, case in cases.items()
    } == {
        "cpu": ("none", None),
        "gpu": ("none", 1),
        "partly": ("partial", 0.225),
        "no_gpu": ("full", 0),
        "old": ("none", None),
    }
    assert (succeeded(cases["gpu"]).metrics["tokens_per_s"], cases["gpu"].latency_ms.n) == (200, 6)
    assert (cases["gpu"].placement.delegate, cases["partly"].placement.delegate) == ("OpenCL", "HTP")
    assert (cases["cpu"].threads, succeeded(cases["old"]).threads) == (2, 4)
