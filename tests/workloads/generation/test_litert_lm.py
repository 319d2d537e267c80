"""`runtime: litert-lm`, with the real library and a model that soon says its stop token."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from hilbench.libraries.artifacts import UnpublishedError
from hilbench.libraries.platforms import BY_ABI, Platform
from hilbench.scenario.workload import Workload
from hilbench.workloads import runtime_named
from hilbench.workloads.runner.records import Records
from tests.native import conftest as native
from tests.rig import bionic
from tests.workloads.conftest import failure, finding
from tests.workloads.generation.litertlm import STOP_TOKEN, counting_model

android_phone, real_library = native.android_phone, native.real_library
LITERT_LM = runtime_named("litert-lm")
FEW = {"warmup": 0, "iterations": 2, "timeout": 120}

# It logs the text of each response that the engine is done with.
SPY = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
const char *litert_lm_responses_get_response_text_at(void *, int);
void litert_lm_responses_delete(void *response) {
    fprintf(stderr, "spy: '%s'\\n", litert_lm_responses_get_response_text_at(response, 0));
    ((void (*)(void *))dlsym(RTLD_NEXT, "litert_lm_responses_delete"))(response);
}"""


@pytest.fixture
def workload(real_library, tmp_path):
    links = ["-xnone", "-Wl,--no-as-needed", real_library, f"-Wl,-rpath,{real_library.parent}"]
    command = [native.tool("cc"), "-shared", "-fPIC", "-xc", "-", *links, "-o", tmp_path / "spy.so"]
    subprocess.run(command, input=SPY, text=True, check=True)
    files = {"model": counting_model(tmp_path / "m.litertlm"), "library": tmp_path / "spy.so"}
    return {"runtime": "litert-lm", "prompt_tokens": 20, "generated_tokens": 8, **files}


def generated(case):
    assert case.status != "failed" and not finding(case, "wrong-length"), case.findings
    assert (case.tokens.prompt_tokens, case.tokens.first_ms.n, case.tokens.next_ms.n) == (20, 2, 14)
    return case


def assert_each_request_counted_from_one(folder, case):
    (output,) = folder.glob(f"*/cases/{case.id}/output.txt")
    words = ["" if number == STOP_TOKEN else f"w{number}" for number in range(1, 9)]
    assert re.findall(r"spy: '(.*)'", output.read_text()) == words * 3


def test_every_token_is_timed_past_the_stop_token(measure, workload, tmp_path):
    (tmp_path / "junk.litertlm").write_text("junk")
    cases = measure(
        workload,
        measure=FEW,
        cpu={"threads": 1},
        too_long={"generated_tokens": 45},
        junk={"model": "junk.litertlm"},
        no_npu={"backend": "npu"},
    )

    assert_each_request_counted_from_one(tmp_path, generated(cases["cpu"]))
    assert (cases["cpu"].threads, cases["cpu"].placement.fallback) == (1, "none")
    assert "add up to 65, and the model's context holds 64" in failure(cases["too_long"])
    assert "Invalid magic number" in failure(cases["junk"])
    assert cases["no_npu"].placement.fallback == "full"  # the library says nothing, and takes the CPU


def test_a_phone_generates(android_phone, measure, workload, real_library, tmp_path):
    phone = android_phone(real_library)
    generated(measure(workload | {"library": bionic.disguised(real_library, tmp_path)}, phone.address, FEW))


@pytest.mark.skipif(not os.environ.get("HILBENCH_SLOW_SHADERS"), reason="its shaders take 15 s to compile")
def test_a_software_gpu_generates_the_same_text(measure, workload, mesa_25, tmp_path):
    gpu = workload | {"backend": "gpu", "env": mesa_25}
    cases = measure(gpu, measure=FEW, gpu={}, no_driver={"env": {"VK_ICD_FILENAMES": "/none"}})

    assert_each_request_counted_from_one(tmp_path, generated(cases["gpu"]))
    assert (cases["gpu"].placement.delegate, cases["gpu"].placement.fallback) == ("GPU", "none")
    assert finding(cases["gpu"], "simulated")
    assert "cannot load the model. The library said" in failure(cases["no_driver"])


@pytest.mark.parametrize(("taken", "fallback"), [(900, "none"), (800, "partial"), (0, "full")])
def test_an_embedder_on_the_cpu_is_no_fallback(taken, fallback):
    line = "VERBOSE: Replacing {} out of {} node(s) with delegate ({}) node, yielding 1 partitions.\n"
    log = line.format(taken, 900, "LITERT_CL") * bool(taken) + line.format(2, 3, "TfLiteXNNPackDelegate")
    asked = Workload(runtime="litert-lm", backend="gpu")
    assert LITERT_LM.placement(asked, Records(), log).fallback == fallback


def test_it_shares_the_download_of_litert():
    phone, asked = Platform(BY_ABI["arm64-v8a"], "bionic"), Workload(runtime="litert-lm", backend="gpu")
    assert LITERT_LM.published(asked, phone) == runtime_named("litert").published(asked, phone)
    with pytest.raises(UnpublishedError, match="no LiteRT-LM library"):
        LITERT_LM.published(asked, Platform(BY_ABI["armeabi-v7a"], "bionic"))


@pytest.mark.parametrize(
    "keys",
    [
        {"prompt_cache": True},
        {"precision": "fp16"},
        {"threads": 2, "backend": "gpu"},
        {"options": {"max_num_tokens": "many"}},
        {"options": {"ctx_size": "1"}},
    ],
)
def test_what_cannot_be_honoured_is_refused(keys):
    problems = dict(LITERT_LM.problems(Workload(runtime="litert-lm", model=Path(__file__), **keys)))
    assert list(problems) == list(keys)[:1]
