"""The native runner's engine. `check` sets its outputs against those of ncnn's real Python package."""

import numpy as np
import pytest

from hilbench.libraries import downloads
from hilbench.libraries.artifacts import UnpublishedError
from hilbench.libraries.platforms import BY_ABI, Platform
from hilbench.scenario.workload import Workload
from hilbench.workloads import runtime_named
from hilbench.workloads.ncnn.python.inputs import ports
from hilbench.workloads.runner import vulkan
from tests.conftest import SHARED
from tests.rig import bionic
from tests.rig.repository import Link, Repository
from tests.workloads import models
from tests.workloads.conftest import failure, finding

NCNN = runtime_named("ncnn")
EXACT = {"precision": "fp32", "check": {"boundary": False}}


def ran(case):
    """These nets are so small that their times may be suspect."""
    assert case.status != "failed", case.findings
    return case


def net(path, *layers, weights=b""):
    blobs = sum(int(layer.split()[3]) for layer in layers)
    path.write_text("\n".join(["7767517", f"{len(layers)} {blobs}", *layers, ""]))
    path.with_suffix(".bin").write_bytes(weights)
    return path


def test_samples_layers_threads_and_outputs_are_those_of_the_python_runner(measure, library, tmp_path):
    model = models.ncnn_classifier(tmp_path / "m.param")
    cases = measure(
        {"runtime": "ncnn", "model": model, "threads": 1, "layers": True},
        python={},
        native={"library": library, **EXACT},
        raw={"library": library, "layers": False, "options": {"num_threads": 2}},
    )

    python, native, raw = (ran(cases[name]) for name in ("python", "native", "raw"))
    assert (native.software["runner"], native.latency_ms.n) == ("native", 6)
    assert native.accuracy.max_error < 1e-5
    assert native.placement == python.placement and native.placement.operators == {"CPU": 3}
    assert [(each.name, each.op, each.unit) for each in native.layers] == [
        (each.name, each.op, each.unit) for each in python.layers
    ]
    assert all(each.time_ms > 0 for each in native.layers)
    assert [case.threads for case in (python, native, raw)] == [1, 1, 2]


def test_channels_are_padded_on_the_way_in_and_not_on_the_way_out(measure, library, tmp_path):
    """A channel of 15 values is stored in 16. Eight channels are packed too."""
    layers = "Permute swap 1 1 x a 0=1", "ReLU relu 1 1 a y"
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).normal(size=(1, 3, 5)))
    cases = measure(
        {"runtime": "ncnn", "library": library, "threads": 1, **EXACT},
        shaped={"model": net(tmp_path / "open.param", "Input x 0 1 x", *layers), "shape": "5x3x8"},
        by_example={"model": tmp_path / "open.param", "inputs": tmp_path / "rows.npy"},
        deep={"model": net(tmp_path / "deep.param", "Input x 0 1 x 0=5 1=3 11=3 2=2", *layers)},
    )

    assert [ran(case).accuracy.max_error for case in cases.values()] == [0, 0, 0]


def test_token_ids_reach_embed_as_integers(measure, library, tmp_path):
    table = np.arange(20, dtype=np.float32)
    layers = "Input ids 0 1 ids", "Embed embed 1 1 ids y 0=2 1=10 3=20"
    model = net(tmp_path / "m.param", *layers, weights=bytes(4) + table.tobytes())
    np.save(tmp_path / "ids.npy", [[1, 2, 7]])
    workload = {"runtime": "ncnn", "model": model, "library": library, "inputs": tmp_path / "ids.npy"}

    assert ran(measure(workload | EXACT)).accuracy.max_error == 0


def test_token_ids_are_known_behind_a_split(tmp_path):
    model = net(
        tmp_path / "m.param",
        "Input first 0 1 ids 0=7",
        "Input second 0 1 mask -23330=4,1,9,1,1",
        "Split fork 1 2 ids a b",
        "Embed embed 1 1 b y 0=2 1=10 3=20",
    )

    found = ports(str(model), ["ids", "mask"], None, [])
    assert [(port.shape, port.dtype) for port in found] == [
        ((1, 7), "int32"),
        ((1, None, None, None), "float32"),
    ]


def test_software_vulkan_is_named_and_its_placement_reported(measure, library, mesa_25, tmp_path):
    model = models.ncnn_classifier(tmp_path / "m.param", relu_on_cpu=True)
    cases = measure(
        {"runtime": "ncnn", "model": model, "library": library, "threads": 1, "env": mesa_25},
        vulkan={"backend": "vulkan", "layers": True, "cache": True, **EXACT},
        gpu={"backend": "gpu", "accelerator": "LLVM"},
        other={"backend": "gpu", "accelerator": "Adreno"},
        optional={"backend": "gpu", "optional": True},
    )

    case = ran(cases["vulkan"])
    assert (case.placement.fallback, case.placement.unsupported) == ("partial", ["ReLU"])
    assert [layer.unit for layer in case.layers] == ["Vulkan", "CPU", "Vulkan"]
    assert case.accuracy.max_error < 1e-4 and case.cold_startup_ms.init > 0
    assert (cases["gpu"].status, cases["gpu"].placement.fallback) == ("suspect", "partial")
    assert "llvmpipe" in finding(cases["gpu"], "simulated").message
    assert "no Vulkan device is 'Adreno'" in failure(cases["other"])
    assert finding(case, "simulated").severity == "note" and cases["optional"].status == "skipped"


@pytest.mark.parametrize("runner", [NCNN.python, NCNN.native], ids=["python", "native"])
@pytest.mark.parametrize(
    ("accelerator", "simulator"), [(None, None), ("mali", None), ("0", "llvmpipe"), ("llvm", "llvmpipe")]
)
def test_a_software_gpu_beside_a_real_one_counts_only_when_chosen(
    monkeypatch, runner, accelerator, simulator
):
    monkeypatch.setattr(vulkan, "devices", lambda *_: [("llvmpipe", True), ("Mali-G57", False)])

    assert (
        runner.simulator(Workload(runtime="ncnn", backend="gpu", accelerator=accelerator), None) == simulator
    )


def test_weights_may_be_absent_and_each_failure_names_its_cause(measure, library, tmp_path):
    bare, cut = (models.ncnn_classifier(tmp_path / name) for name in ("bare.param", "cut.param"))
    bare.with_suffix(".bin").unlink()
    cut.with_suffix(".bin").write_bytes(bytes(100))
    cases = measure(
        {"runtime": "ncnn", "model": bare, "library": library, "threads": 1},
        zeros={},
        cut={"model": cut},
        layer={"model": net(tmp_path / "layer.param", "Input x 0 1 x 0=4", "Swish2 s 1 1 x y")},
        sizeless={"model": net(tmp_path / "open.param", "Input x 0 1 x", "ReLU relu 1 1 x y")},
        option={"options": {"use_magic": True}},
    )

    assert ran(cases["zeros"]).latency_ms.n == 6
    assert "load_model 1 first failed" in failure(cases["cut"])
    assert "Swish2" in failure(cases["layer"])
    assert "`--shape channels=N,height=N,width=N`" in failure(cases["sizeless"])
    assert "use_magic" in failure(cases["option"])


def test_a_library_that_tells_less_is_not_guessed_at(measure, spare_library, mesa_25, tmp_path):
    model = models.ncnn_classifier(tmp_path / "m.param")
    cases = measure(
        {"runtime": "ncnn", "model": model, "library": spare_library, "env": mesa_25},
        vulkan={"backend": "vulkan"},
        turned_off={"backend": "vulkan", "options": {"use_vulkan_compute": False}},
        fp32={"precision": "fp32"},
        fp16={"precision": "fp16"},
        cache={"backend": "vulkan", "cache": True},
    )

    assert (cases["vulkan"].placement.fallback, cases["vulkan"].threads) == ("unknown", 3)
    assert cases["turned_off"].placement.fallback == "full"
    assert "20260113 or later" in failure(cases["fp32"])
    assert "v8.2" in failure(cases["fp16"])
    assert "20260526 or later" in failure(cases["cache"])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"backend": "npu"}, "npu"),
        ({"cache": True}, "only on a GPU"),
        ({"options": {"blob_allocator": 1}}, "cannot set 'blob_allocator'"),
        ({"options": {"use_packing_layout": "maybe"}}, "true, false or a whole number"),
    ],
)
def test_refusals(tmp_path, settings, cause):
    workload = Workload(runtime="ncnn", model=models.ncnn_classifier(tmp_path / "m.param"), **settings)

    ((_, said),) = NCNN.native.problems(workload)
    assert cause in said


def test_a_phone_without_python_runs_it_as_the_shell_user(measure, library, android_phone, tmp_path):
    phone, model = android_phone(library), models.ncnn_classifier(tmp_path / "m.param")
    workload = {
        "runtime": "ncnn",
        "model": model,
        "library": bionic.disguised(library, tmp_path),
        "threads": 1,
    }
    case = measure(workload | EXACT | {"layers": True}, phone.address)

    assert (case.latency_ms.n, len(case.layers)) == (6, 3), case.findings
    assert case.accuracy.max_error < 1e-5


@pytest.mark.parametrize("abi", ["arm64-v8a", "armeabi-v7a", "x86", "x86_64"])
def test_each_abi_gets_its_own_library_from_the_android_release(monkeypatch, tmp_path, abi):
    monkeypatch.setenv("HILBENCH_CACHE", str(tmp_path))
    workload = Workload(runtime="ncnn", versions={"ncnn": "20260113"})
    (artifact,) = NCNN.published(workload, Platform(BY_ABI[abi], "bionic"))
    folders = ("armeabi-v7a", "arm64-v8a", "x86", "x86_64", "riscv64")
    members = {
        f"ncnn-20260113-android-vulkan-shared/{each}/lib/libncnn.so": each.encode() for each in folders
    }
    with Repository(monkeypatch) as repository:
        repository.publish(artifact, members)
        downloads.download(artifact, lambda *_: None)

    assert artifact.path.endswith("/releases/download/20260113/ncnn-20260113-android-vulkan-shared.zip")
    assert [file.read_text() for file in downloads.files(artifact)] == [abi]


def test_a_pc_downloads_the_ubuntu_release_and_runs_it(measure, library, monkeypatch, tmp_path):
    monkeypatch.setenv("HILBENCH_CACHE", str(tmp_path / "cache"))
    workload = {"runtime": "ncnn", "versions": {"ncnn": "20260113"}, "threads": 1}
    (artifact,) = NCNN.published(Workload(**workload), Platform(BY_ABI["x86_64"], "glibc"))
    stem = "ncnn-20260113-ubuntu-2204-shared/lib/libncnn.so"
    members = {stem: Link("libncnn.so.1"), f"{stem}.1": Link("libncnn.so.1.0.20260113")}
    with Repository(monkeypatch) as repository:
        repository.publish(artifact, members | {f"{stem}.1.0.20260113": library})
        case = measure(workload | {"model": models.ncnn_classifier(tmp_path / "m.param")})

    assert ran(case).software["libraries"]["ncnn"]["version"] == "20260113"


def test_an_arm_board_is_told_that_nothing_is_published():
    with pytest.raises(UnpublishedError, match="NCNN_SHARED_LIB"):
        NCNN.published(Workload(runtime="ncnn"), Platform(BY_ABI["aarch64"], "glibc"))


def test_a_real_network_runs_wholly_on_vulkan(measure, real_ncnn, mesa_25):
    model = SHARED / "latency/models/blazeface.param"
    if not model.is_file():
        pytest.skip("there is no ../shared/latency beside the checkout")
    workload = {"runtime": "ncnn", "model": model, "backend": "vulkan", "env": mesa_25, "threads": 1}
    cases = measure(
        workload,
        measure={"warmup": 0, "iterations": 2, "timeout": 300},
        python={},
        native={"library": real_ncnn},
    )

    assert ran(cases["native"]).placement == cases["python"].placement
    assert cases["native"].placement.fallback == "none"


def test_the_real_library_without_a_vulkan_driver_does_not_fall_back(measure, real_ncnn, tmp_path):
    model = models.ncnn_classifier(tmp_path / "m.param")
    workload = {"runtime": "ncnn", "model": model, "library": real_ncnn, "backend": "gpu"}
    cases = measure(workload | {"env": {"VK_ICD_FILENAMES": "/none"}}, named={}, optional={"optional": True})

    assert "there is no Vulkan device" in failure(cases["named"])
    assert cases["optional"].status == "skipped"


def test_a_named_shape_and_a_state_reach_the_net(measure, library, tmp_path):
    cases = measure(
        {"runtime": "ncnn", "library": library, "state": {"x": "y"}},
        same={
            "model": net(tmp_path / "r.param", "Input x 0 1 x", "ReLU r 1 1 x y"),
            "shape": {"x": [5, 3, 2]},
        },
        smaller={"model": models.ncnn_classifier(tmp_path / "m.param")},
    )

    assert ran(cases["same"]).inputs.tensors[0].shape == [1, 2, 3, 5]
    assert "has 40 bytes, and its input 256: a state has to keep its size" in failure(cases["smaller"])
