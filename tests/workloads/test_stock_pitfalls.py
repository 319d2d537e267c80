"""What the stock programs hide: errors that they go on after, and controls that they overrule."""

import pytest

from hilbench.workloads.importing import import_log
from hilbench.workloads.logs import lines, recognise
from tests.workloads.conftest import failure, finding, succeeded

ROW = "  net  min = 1.00  max = 3.00  avg = 2.00\n"
SETTINGS = "[0 Mali-G57]  queueC=0[2]\nloop_count = 4\ngpu_device = 0\n"


@pytest.mark.parametrize("settings", [SETTINGS, ""], ids=["whole", "excerpt"])
@pytest.mark.parametrize("after", ["", ROW], ids=["hangs", "goes on"])
@pytest.mark.parametrize(
    "said", ["vkWaitForFences failed -4", "vkAllocateMemory failed -2", "vkCreateComputePipelines failed -3"]
)
def test_benchncnn_losing_its_gpu_fails_that_model_alone(settings, said, after):
    (_, good), (_, lost) = recognise(lines.plain(f"{settings}{ROW}{said}\n{after}"))

    assert (good.outcome.failure, lost.outcome.failure) == (None, said)


def test_benchncnn_on_a_software_gpu_is_simulated_and_keeps_its_placement(measure, stand_ins, tmp_path):
    program, model = stand_ins.program("benchncnn"), stand_ins.file("m.param")
    workload = {"runtime": "benchncnn", "program": program, "model": model, "shape": "8", "backend": "gpu"}
    cases = measure(
        workload | {"env": {"STAND_IN": "software"}}, stand_ins.address, named={}, optional={"optional": True}
    )
    (tmp_path / "log.txt").write_text(SETTINGS.replace("Mali-G57", "llvmpipe") + ROW)

    for case in (cases["named"], *import_log(tmp_path / "log.txt", tmp_path / "run").cases):
        assert (case.status, case.placement.fallback, case.placement.delegate) == (
            "suspect",
            "none",
            "Vulkan",
        )
        assert "llvmpipe" in finding(case, "simulated").message
    assert cases["optional"].status == "skipped"


def test_mnn_is_judged_by_its_own_lines_in_logcat_too(measure, stand_ins):
    workload = {"runtime": "mnn", "program": stand_ins.program("mnn"), "model": stand_ins.file("m.mnn")}
    cases = measure(
        workload,
        stand_ins.address,
        broken={"env": {"STAND_IN": "no-session"}},
        half={"env": {"STAND_IN": "logcat"}, "precision": "fp16"},
    )

    assert "Can't run session" in failure(cases["broken"])
    assert "computed in fp32" in finding(succeeded(cases["half"]), "not-applied").message


def test_mindspore_without_nnrt_says_which_build_has_it(measure, stand_ins):
    program, model = stand_ins.program("mindspore"), stand_ins.file("m.ms")
    case = measure(
        {"runtime": "mindspore", "program": program, "model": model, "backend": "nnrt"}, stand_ins.address
    )

    assert "HarmonyOS" in failure(case)


def test_benchncnn_is_not_asked_to_set_its_own_affinity(measure, stand_ins):
    program, model = stand_ins.program("benchncnn"), stand_ins.file("two  spaces.param")
    succeeded(
        measure({"runtime": "benchncnn", "program": program, "model": model, "shape": "8"}, stand_ins.address)
    )

    assert stand_ins.calls("benchncnn")[0][2] not in ("0", "1", "2")
