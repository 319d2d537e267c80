import hashlib
import json
import subprocess

import pytest

import hilbench
from hilbench.libraries.artifacts import UnpublishedError
from hilbench.libraries.platforms import BY_ABI, Platform
from hilbench.workloads.llama import devices, log, published
from tests.native.conftest import tool
from tests.rig.repository import Link, Repository
from tests.workloads.conftest import StandIns, succeeded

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


def release(backend, soc="SM8650"):
    return published.release("llama-bench", backend, Platform(BY_ABI["arm64-v8a"], "bionic", soc))


@pytest.mark.parametrize(("backend", "soc"), [("gpu", "MT6989"), ("gpu", "lahaina"), ("npu", "SM8450")])
def test_the_snapdragon_release_is_not_for_every_phone(backend, soc):
    assert release("cpu", soc).file_name.endswith("-bin-android-arm64.tar.gz")
    with pytest.raises(UnpublishedError, match=f"this SoC is {soc}"):
        release(backend, soc)


# As in a release, the program is a launcher and a library does the work: here, it starts the stand-in.
LAUNCHER = "int bench(char **); int main(int argc, char **argv) { return bench(argv); }"
IMPLEMENTATION = """#include <unistd.h>
int ggml(void);
int bench(char **argv) { return ggml() + execv("/system/bin/bench", argv); }"""
BENCH = """#!/system/bin/sh
[ -e libggml.so ] && echo "$PWD $LD_LIBRARY_PATH $ADSP_LIBRARY_PATH" > /data/local/tmp/paths
exec llama_bench "$@"
"""


def test_a_phone_without_the_program_gets_the_release(make_phone, measure, tmp_path, monkeypatch):
    def built(name, source, *flags):
        command = [tool("cc"), "-x", "c", "-", "-o", name, "-L.", *flags]
        subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
        return tmp_path / name

    base = built("libggml.so", "int ggml(void) { return 0; }", "-shared", "-fPIC")
    linked = built("libllama-bench-impl.so", IMPLEMENTATION, "-shared", "-fPIC", "-lggml")
    program = built("llama-bench", LAUNCHER, "-lllama-bench-impl", "-Wl,-rpath-link,.")
    libraries = {linked.name: linked, "libggml.so.0": base, "libggml.so": Link("libggml.so.0")}
    libraries |= dict.fromkeys(("libggml-cpu.so", "libggml-rpc.so", "libllama-server-impl.so"), base)
    hexagon = {"libggml-htp-v75.so": b"\x7fELF".ljust(18, b"\0") + b"\xa4\0"}
    plain = {f"llama-b1/{name}": file for name, file in (libraries | {program.name: program}).items()}
    snapdragon = {f"llama-b1/lib/{name}": file for name, file in (libraries | hexagon).items()}
    snapdragon |= dict.fromkeys(("llama-b1/bin/llama-bench", "llama-b1/bin/llama-cli"), program)

    stand_ins = StandIns(phone := make_phone("snapdragon-8-gen-3"), tmp_path)
    phone.install("llama_bench", stand_ins.script("llama_bench"))
    phone.install("bench", BENCH)
    phone.path("data/local/tmp/paths").touch()
    phone.path("data/local/tmp/paths").chmod(0o666)
    workload = {"runtime": "llama-bench", "model": stand_ins.file("m.gguf"), "versions": {"llama.cpp": "b1"}}
    with Repository(monkeypatch) as repository:
        monkeypatch.setenv("HILBENCH_CACHE", str(tmp_path / "cache"))
        with pytest.raises(hilbench.InputError, match="for Android on arm64-v8a, not for Linux"):
            measure(workload, phone.address)
        phone.install("linker64", "")
        archives = [repository.publish(release("cpu").at("b1"), plain)]
        archives += [repository.publish(release("npu").at("b1"), snapdragon)]
        cases = measure(workload, phone.address, cpu={}, npu={"backend": "npu", "accelerator": "HTP0"})

    assert [succeeded(case).software["libraries"] for case in cases.values()] == [
        {"llama.cpp": {"version": "b1", "sha256": hashlib.sha256(archive).hexdigest()}}
        for archive in archives
    ]
    assert (cases["npu"].placement.delegate, cases["npu"].placement.fallback) == ("HTP", "none")
    folder, library_path, hexagon_path = phone.path("data/local/tmp/paths").read_text().split()
    assert library_path == folder == hexagon_path.split(";")[0]
    pushed = {path.name for path in phone.path(folder).iterdir()}
    assert pushed == {program.name, linked.name, "libggml.so", "libggml-cpu.so", *hexagon}
