import pytest

from hilbench.libraries import downloads
from hilbench.libraries.artifacts import UnpublishedError
from hilbench.libraries.platforms import BY_ABI, Platform
from hilbench.workloads.qnn.published import hexagon_version, qnn_runtime

COMMON = ["libQnnSystem.so", "libQnnHtp.so", "libQnnHtpPrepare.so"]


def phone(soc, abi="arm64-v8a"):
    return Platform(BY_ABI[abi], "bionic", soc)


@pytest.mark.parametrize(
    ("soc", "version"),
    [
        *[(name, 75) for name in ("SM8650", "sm8650-AB", "QTI SM8650", "SM8650P")],
        *[("SXR2230P", 69), ("QCM8550LA", 73), ("lahaina", 68), ("taro", 69), ("kalama", 73), ("kona", 66)],
        *[(name, None) for name in ("SM8950", "pineapple", "MT6989", "", None)],
    ],
)
def test_hexagon_version(soc, version):
    assert hexagon_version(soc) == version


@pytest.mark.parametrize(("soc", "versions"), [("SM8550", [73]), ("SM8950", [73, 85]), ("sun", [73, 85])])
def test_a_known_soc_gets_its_own_pair_and_an_unknown_one_all(repository, soc, versions):
    pairs = {version: [f"libQnnHtpV{version}{end}.so" for end in ("Stub", "Skel")] for version in (73, 85)}
    names = [*COMMON, *pairs[73], *pairs[85], "libQnnGpu.so", "libQnnDspV66Skel.so"]
    runtime = qnn_runtime(phone(soc), "2.49.0")
    repository.publish(runtime, {f"jni/arm64-v8a/{name}": b"" for name in names})
    downloads.obtain([runtime], lambda question: "Qualcomm" in question, lambda *_: None)
    assert repository.requests[0] == "com/qualcomm/qti/qnn-runtime/2.49.0/qnn-runtime-2.49.0.aar"
    wanted = {*COMMON, *(name for version in versions for name in pairs[version])}
    assert {path.name for path in downloads.files(runtime)} == wanted


@pytest.mark.parametrize(
    ("platform", "reason"),
    [
        *[
            (phone(soc), f"this is {soc}")
            for soc in ("MT6989", "Tensor G3", "s5e9945", "SC9863A", "sun50iw9")
        ],
        *[(phone(soc), "has no Hexagon tensor") for soc in ("SM8250", "msmnile", "msm8998", "sdm660")],
        (phone(None), "does not name its SoC"),
        (phone("SM8650", "armeabi-v7a"), "not for Android on armeabi-v7a"),
    ],
)
def test_no_npu_libraries(platform, reason):
    with pytest.raises(UnpublishedError, match=reason):
        qnn_runtime(platform, "2.50.0")
