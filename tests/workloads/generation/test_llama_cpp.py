"""`runtime: llama.cpp`, with conda-forge's build wherever a model runs."""

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import hilbench
from hilbench.libraries.platforms import BY_ABI, Platform
from hilbench.scenario.workload import Workload
from hilbench.workloads import runtime_named
from hilbench.workloads.llama import builds, devices, options
from hilbench.workloads.runner.records import Records
from tests.conftest import require
from tests.model.decoders import write_gguf
from tests.native import conftest as native
from tests.rig import bionic
from tests.rig.repository import Repository
from tests.workloads.conftest import failure, finding

android_phone = native.android_phone
LLAMA = runtime_named("llama.cpp")
FEW = {"warmup": 1, "iterations": 3, "timeout": 120}
NO_VULKAN = {"GGML_DISABLE_VULKAN": "1"}


@pytest.fixture(scope="session")
def installation():
    program = shutil.which("llama-bench")
    require(not program and "llama-bench is not on the PATH")
    return Path(program).resolve().parent.parent


@pytest.fixture
def workload(tmp_path):
    model = write_gguf(tmp_path / "it's a, b.gguf")
    lengths = {"prompt_tokens": 10, "generated_tokens": 4}
    return {"runtime": "llama.cpp", "model": model, "threads": 1, "env": NO_VULKAN, **lengths}


def spy(installation, folder, *flags):
    folder.mkdir()
    real, source = installation / "lib/libllama.so", Path(__file__).with_name("llama_spy.c")
    command = [native.tool("cc"), "-shared", "-fPIC", f"-I{installation}/include", *flags, source]
    links = ["-Wl,--no-as-needed", real, f"-Wl,-rpath,{real.parent}"]
    subprocess.run([*command, *links, "-o", folder / real.name], check=True)
    return folder / real.name


def generated(case, prompt_tokens=10, tokens=4):
    assert case.status != "failed" and not finding(case, "wrong-length"), case.findings
    assert (case.tokens.prompt_tokens, case.tokens.generated_tokens) == (prompt_tokens, tokens)
    assert (case.tokens.first_ms.n, case.tokens.next_ms.n) == (3, 3 * (tokens - 1))
    assert 0 < case.tokens.first_ms.min < case.latency_ms.min
    assert case.startup_ms.init > 0 and case.peak_memory_mb > 1
    return case


def spied(folder, case):
    (output,) = folder.glob(f"*/cases/{case.id}/output.txt")
    return re.findall(r"spy: (?:holds )?(\w+)", output.read_text())


@pytest.mark.rig
def test_each_request_reads_its_prompt_anew_unless_it_may_be_cached(
    measure, workload, installation, tmp_path
):
    workload |= {"library": spy(installation, tmp_path / "spy"), "options": {"batch_size": 4}}
    cases = measure(workload, measure=FEW, anew={}, cached={"prompt_cache": True})

    request = ["10", "11", "12", "13"]
    assert spied(tmp_path, generated(cases["anew"])) == ["cleared", *request] * 5
    assert spied(tmp_path, generated(cases["cached"], prompt_tokens=1)) == ["cleared", *request * 5]


@pytest.mark.rig
def test_the_installed_build_takes_options_and_says_what_it_cannot_do(
    measure, workload, installation, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        "hilbench.workloads.llama.runtime.context_of", lambda model: None
    )  # left to the engine
    (tmp_path / "junk.gguf").write_text("junk")
    write_gguf(tmp_path / "split.gguf", split_max_tensors=10)
    asked = {
        "flash_attn": "on",
        "cache_type_k": "q8_0",
        "cache_type_v": "q4_0",
        "ctx_size": 512,
        "ubatch_size": 8,
    }
    cases = measure(
        workload,
        measure=FEW,
        options={"options": asked},
        by_program={"program": shutil.which("llama-bench"), "threads": 2, "options": {"flash_attn": False}},
        in_parts={"model": "split-00001-of-00002.gguf"},
        too_long={"prompt_tokens": 4093},
        junk={"model": "junk.gguf"},
        no_gpu={"backend": "gpu"},
        optional={"backend": "npu", "optional": True},
        shifted={"library": spy(installation, tmp_path / "shifted", "-DSHIFTED").parent},
    )

    settings = generated(cases["options"]).software["settings"]
    assert [settings[name] for name in asked] == ["enabled", "q8_0", "q4_0", "512", "8"]
    digest = hashlib.sha256((installation / "lib/libllama.so").read_bytes()).hexdigest()
    by_program = generated(cases["by_program"])
    assert by_program.software["libraries"] == {"libllama.so": {"sha256": digest}}
    assert (by_program.threads, by_program.software["settings"]["flash_attn"]) == (2, "disabled")
    generated(cases["in_parts"])
    assert "add up to 4097, and the model's context holds 4096" in failure(cases["too_long"])
    assert "invalid magic" in failure(cases["junk"])
    assert "finds no device for `backend: gpu`. It has: " in failure(cases["no_gpu"])
    assert cases["optional"].status == "skipped"
    assert "keeps the size of its context where hilbench cannot find it" in failure(cases["shifted"])


def test_a_phone_generates_at_a_pace_as_the_shell_user(
    android_phone, scenario, workload, installation, tmp_path
):
    real = installation / "lib/libllama.so"
    (tmp_path / "build").mkdir()
    bionic.disguised(real, tmp_path).rename(tmp_path / "build/libllama.so")
    phone = android_phone(real)
    path = scenario(workload | {"library": "build"}, FEW, load={"rate": 20})
    (case,) = hilbench.run(path, phone.address, tmp_path / "run").cases

    assert generated(case).placement.fallback == "none" and case.pacing.rate_hz == 20
    assert b"/system/bin/linker64" in next(phone.path("data").rglob("hilbench-runner")).read_bytes()
    assert phone.adb("shell", "id -u") == "2000\n"


def test_a_phone_without_llama_cpp_gets_the_release(
    make_phone, measure, workload, installation, tmp_path, monkeypatch
):
    library = spy(installation, tmp_path / "spy")
    phone = make_phone(root=None, real_cpus=True, shared={installation / "lib"})
    with pytest.raises(hilbench.InputError, match="conda install -c conda-forge llama"):
        measure(workload, phone.address)
    phone.install("linker64", "")
    workload |= {"versions": {"llama.cpp": "b1"}}
    (release,) = LLAMA.published(Workload(**workload), Platform(BY_ABI["arm64-v8a"], "bionic"))
    members = dict.fromkeys(("llama-b1/llama-bench", "llama-b1/libllama.so", "llama-b1/libmtmd.so"), library)
    with Repository(monkeypatch) as repository:
        archive = repository.publish(release, members)
        case = generated(measure(workload, phone.address, FEW))

    assert case.software["libraries"]["llama.cpp"]["sha256"] == hashlib.sha256(archive).hexdigest()
    assert [path.name for path in phone.path("data").rglob("lib*")] == ["libllama.so"]


@pytest.mark.skipif(
    not os.environ.get("HILBENCH_SLOW_SHADERS"), reason="its shaders take a minute to compile"
)
def test_layers_on_a_software_gpu_are_placed_by_the_librarys_account(
    measure, workload, installation, mesa_25
):
    # Unless it is named, ggml passes over a Vulkan device that is software.
    workload |= {
        "backend": "vulkan",
        "generated_tokens": 1,
        "prompt_tokens": 1,
        "options": {"flash_attn": "off"},
    }
    workload["env"] = mesa_25 | {"GGML_VK_VISIBLE_DEVICES": "0"}
    cases = measure(workload, measure=FEW, whole={}, partly={"options": {"n_gpu_layers": 1}})

    whole, partly = (cases[name].placement for name in ("whole", "partly"))
    assert (whole.fallback, whole.delegate, partly.fallback) == ("none", "Vulkan", "partial")
    assert 0 < partly.delegated_share < 1 and "llvmpipe" in finding(cases["whole"], "simulated").message


def test_a_named_build_is_pushed_with_its_backends_and_nothing_else(tmp_path):
    def built(name, *links):
        flags = [
            "-shared",
            f"-Wl,-soname,{Path(name).name}",
            "-Wl,--no-as-needed",
            "-xc",
            "/dev/null",
            "-xnone",
        ]
        (tmp_path / name).parent.mkdir(exist_ok=True)
        subprocess.run([native.tool("cc"), *flags, *links, "-o", name], cwd=tmp_path, check=True)
        return name

    built("lib/libllama.so.0", built("lib/libggml.so.0", built("lib/libggml-base.so.0")))
    (tmp_path / "bin").mkdir()
    for name in ("libllama.so", "libggml.so", "libggml-base.so"):
        (tmp_path / "lib" / name).symlink_to(f"{name}.0")
    for name in (
        "bin/libggml-cpu-haswell.so",
        "lib/libllama-common.so",
        "lib/libggml-rpc.so",
        "lib/libm.so.6",
    ):
        shutil.copy(tmp_path / "lib/libggml-base.so.0", tmp_path / name)
    library = builds.named_library(Workload(runtime="llama.cpp", library=tmp_path))

    names = sorted(path.name for path in builds.files_to_push(library))
    assert names == ["libggml-base.so.0", "libggml-cpu-haswell.so", "libggml.so.0", "libllama.so.0"]


@pytest.mark.parametrize(
    ("keys", "key", "words"),
    [
        ({"options": {"flash_atn": "on"}}, "options", "flash_attn"),
        ({"options": {"cache_type_k": "q8"}}, "options", "q8_0"),
        ({"options": {"batch_size": "0"}}, "options", "from 1"),
        ({"options": {"ctx_size": "100"}}, "options", "which are 192"),
        ({"options": {"n_gpu_layers": "3"}}, "options", "backend: gpu"),
        ({"accelerator": "HTP0"}, "accelerator", "backend: gpu"),
        ({"backend": "gpu", "performance_profile": "burst"}, "performance_profile", "only on the NPU"),
        ({"prompt_tokens": 10**7}, "prompt_tokens", "1,000,000"),
        ({"layers": True}, "layers", "no such setting"),
        ({"library": __file__}, "library", "neither libllama.so nor"),
        ({"program": __file__}, "program", "no libllama.so beside"),
    ],
)
def test_what_cannot_be_honoured_is_refused(keys, key, words, tmp_path):
    (tmp_path / "m.gguf").touch()
    problems = dict(LLAMA.problems(Workload(runtime="llama.cpp", model=tmp_path / "m.gguf", **keys)))
    assert list(problems) == [key] and words in problems[key]


@pytest.mark.parametrize(
    ("layers", "on_cpu", "on_device", "fallback"), [(3, 0.01, 0.05, "none"), (1, 0.05, 0.01, "partial")]
)
@pytest.mark.parametrize(("backend", "device"), [("Vulkan", "Vulkan0"), ("HTP", "HTP0")])
def test_placement_is_read_from_the_buffers(backend, device, layers, on_cpu, on_device, fallback):
    log = f"""load_tensors: offloaded {layers}/3 layers to GPU
load_tensors:   CPU_Mapped model buffer size =     {on_cpu} MiB
load_tensors:      {device} model buffer size =     {on_device} MiB
sched_reserve: graph splits = 2"""
    records = Records(placement={"requested": backend, "active": [device], "device": "a chip"})
    found = LLAMA.placement(Workload(runtime="llama.cpp", backend="gpu"), records, log)
    assert (found.delegate, found.fallback, found.accelerators) == (backend, fallback, ["a chip"])


@pytest.mark.parametrize(
    ("backend", "device"), [("opencl", "GPUOpenCL"), ("vulkan", "Vulkan0"), ("cuda", "none")]
)
def test_a_backend_that_names_an_api_gets_a_device_of_that_api(backend, device):
    assert devices.chosen(["HTP0", "Vulkan0", "GPUOpenCL"], backend) == device


def test_an_option_that_the_library_overrules_fails_the_case():
    log = "llama_context: flash_attn    = disabled\nllama_kv_cache: K (f16):  1.00 MiB, V (q8_0):  1.00 MiB\n"
    assert options.overruled({"flash_attn": "false", "cache_type_v": "Q8_0"}, log) is None
    assert "flash_attn: on, and llama.cpp ran with off" in options.overruled({"flash_attn": "on"}, log)
    assert "ran with f16" in options.overruled({"cache_type_k": "q4_0"}, log)
