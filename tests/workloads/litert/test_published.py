"""Which of LiteRT's libraries a workload gets on which device."""

import pytest

from hilbench.errors import InputError
from hilbench.libraries.artifacts import UnpublishedError
from hilbench.libraries.platforms import Platform, architecture_of
from hilbench.scenario.workload import Workload
from hilbench.workloads.litert import published


def phone(soc=None, abi="arm64-v8a"):
    return Platform(architecture_of(abi), "bionic", soc)


BOARD, OLD_PHONE = Platform(architecture_of("aarch64"), "glibc"), phone(abi="armeabi-v7a")
ONE_FILE, DELEGATES = "litert-lm-api 0.18.1", "litert 1.4.2, litert-gpu 1.4.2"


def libraries(platform, **keys):
    return published.libraries(Workload(runtime="litert", **keys), platform)


@pytest.mark.parametrize(
    ("platform", "keys", "expected"),
    [
        (OLD_PHONE, {}, "litert 1.4.2"),
        (OLD_PHONE, {"backend": "gpu"}, DELEGATES),
        (phone(), {"backend": "opencl"}, ONE_FILE),
        (phone(), {"backend": "opengl"}, DELEGATES),
        (phone(), {"backend": "gpu", "performance_profile": "sustained_speed"}, DELEGATES),
        (phone(), {"backend": "npu", "accelerator": "qti-dsp"}, "litert 1.4.2"),
        (phone(), {"backend": "gpu", "versions": {"litert": "2.2.0"}}, "litert 2.2.0"),
        (phone(), {"backend": "gpu", "versions": {"litert": "2.10.1"}}, "litert 2.10.1, litert-gpu 2.10.1"),
        (phone(), {"versions": {"qnn-runtime": "2.51.0"}}, ONE_FILE),
        (BOARD, {"backend": "gpu", "layers": True}, "ai-edge-litert 2.4.1"),
        (
            phone("SM8650"),
            {"backend": "npu"},
            "litert 2.3.0, litert-npu-runtime-qualcomm 2.3.0, qnn-runtime 2.50.0",
        ),
        (
            phone("SM8650"),
            {"backend": "npu", "versions": {"litert": "2.4.0"}},
            "litert 2.4.0, litert-npu-runtime-qualcomm 2.4.0, qnn-runtime 2.52.0",
        ),
        (
            phone("MT6983Z/CZA"),
            {"backend": "npu", "optional": True},
            "litert 2.3.0, litert-npu-runtime-mediatek 2.3.0",
        ),
        (phone("Tensor G2"), {"backend": "npu"}, "litert 2.3.0, litert-npu-runtime-google-tensor 2.3.0"),
    ],
)
def test_sets_fit_together(platform, keys, expected):
    assert ", ".join(map(str, libraries(platform, **keys))) == expected


@pytest.mark.parametrize("platform", [phone(), phone(abi="x86_64"), BOARD])
def test_one_pinned_download_serves_cpu_and_gpu(platform):
    (only,) = libraries(platform)
    assert libraries(platform, backend="gpu", optional=True) == [only] and only.sha256 and only.size_mb


def test_a_pin_holds_for_its_own_version_alone():
    pinned = libraries(phone("SM8650"), backend="npu")
    assert all(each.sha256 for each in pinned) and "V75Skel" in pinned[-1].members[-1]
    other = libraries(phone("SM8650"), backend="npu", versions={"qnn-runtime": "2.49.0"})
    assert other[:2] == pinned[:2] and (other[2].version, other[2].sha256) == ("2.49.0", None)
    onnx_runtimes = libraries(phone("SM8650"), backend="npu", versions={"qnn-runtime": "2.51.0"})[2]
    assert onnx_runtimes.sha256 not in (None, pinned[2].sha256)
    with pytest.raises(InputError, match="unknown library 'tflite'"):
        libraries(phone(), versions={"tflite": "2.17.0"})


@pytest.mark.parametrize(
    ("platform", "keys", "reason"),
    [
        (Platform(architecture_of("armv7l"), "glibc"), {}, "no LiteRT library is published"),
        (BOARD, {"backend": "opencl"}, "only for Android"),
        (BOARD, {"backend": "npu"}, "Android on arm64-v8a"),
        (phone(), {"backend": "npu"}, "does not name its SoC"),
        (phone("s5e9945"), {"backend": "npu"}, "this is s5e9945"),
        (phone("SM8250"), {"backend": "npu"}, "no Hexagon tensor processor"),
        (phone("MT6765"), {"backend": "npu", "optional": True}, "does not list the NPU of MT6765"),
        (phone("SM8650"), {"backend": "npu", "versions": {"litert": "2.2.0"}}, "from 2.3.0"),
    ],
)
def test_where_there_are_none(platform, keys, reason):
    with pytest.raises(UnpublishedError, match=reason):
        libraries(platform, **keys)
