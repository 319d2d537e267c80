"""A language model on several backends: which are skipped, which lose to the CPU, and what differs."""

import pytest

import hilbench
from hilbench.analysis.plausibility import slower_than_cpu
from hilbench.comparison import compare_runs
from hilbench.measure.dry_run import dry_run
from hilbench.measure.session import RunOptions
from hilbench.results.records import CaseResult, DeviceRecord, Latency, Tokens
from tests.report import synthetic
from tests.rig.scenarios import write_scenario


def generating(backend, first_ms, next_ms):
    return CaseResult(
        id=backend,
        name="chat",
        device=DeviceRecord(address="phone"),
        status="valid",
        latency_ms=Latency(p50=first_ms + 63 * next_ms),
        tokens=Tokens(
            prompt_tokens=512,
            generated_tokens=64,
            first_ms=Latency(p50=first_ms),
            next_ms=Latency(p50=next_ms),
        ),
        settings={"workload": {"model": "m", "backend": backend}},
    )


@pytest.mark.parametrize(
    ("first_ms", "next_ms", "said"),
    [
        (
            500,
            30,
            ["The next token's 30.0 ms is 1.50 times the 20.0 ms"],
        ),  # the quicker request, all the same
        (3000, 2, ["The first token's 3000 ms is 1.50 times the 2000 ms"]),  # likewise
        (4000, 40, ["The next token's 40.0 ms", "The first token's 4000 ms"]),
        (500, 20, []),
    ],
)
def test_prefill_and_decode_each_lose_to_the_cpu_by_themselves(first_ms, next_ms, said):
    found = slower_than_cpu([generating("cpu", 2000, 20), generating("npu", first_ms, next_ms)])
    message = found["npu"].message if found else ""
    assert message.count("token's") == len(said) and all(words in message for words in said)


def test_a_comparison_names_the_one_setting_that_differs(tmp_path):
    def run(name, flash_attn, digest):
        settings = {"n_ctx": "256", "flash_attn": flash_attn}
        software = {"settings": settings, "libraries": {"libllama.so": {"sha256": digest * 64}}}
        synthetic.write_run(tmp_path / name, synthetic.case(synthetic.noisy(n=20), software=software))
        return hilbench.load_run(tmp_path / name)

    [case] = compare_runs(run("old", "on", "a"), run("new", "off", "b")).cases
    assert list(map(str, case.differences)) == [
        "settings.flash_attn: on -> off",
        f"libraries.libllama.so.sha256: {'a' * 12} -> {'b' * 12}",
    ]


@pytest.mark.parametrize(
    ("listed", "gpu", "npu"),
    [
        ("Available devices:\n  BLAS: OpenBLAS (0 MiB, 0 MiB free)", "Not run", "Not run"),
        ("Available devices:\n  Vulkan0: Adreno (9 MiB, 9 MiB free)", "Optional", "Not run"),
        ("error: invalid parameter", "Optional", "Optional"),
    ],
)
def test_a_dry_run_says_which_backends_will_be_skipped(tmp_path, listed, gpu, npu):
    (tmp_path / "libllama.so").write_text("library")
    (tmp_path / "m.gguf").write_text("weights")
    (tmp_path / "llama-bench").write_text(f"#!/bin/sh\necho '{listed}'\n")
    (tmp_path / "llama-bench").chmod(0o755)
    workload = {"runtime": "llama.cpp", "model": "m.gguf", "library": "libllama.so", "optional": True}
    path = write_scenario(tmp_path, workload=workload, sweep={"workload.backend": ["cpu", "gpu", "npu"]})
    [planned] = dry_run(hilbench.load_scenario(path), RunOptions(("local",)))
    assert [[note.partition(":")[0] for note in case["notes"]] for case in planned.cases] == [
        [],
        [gpu],
        [npu],
    ]
