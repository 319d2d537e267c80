"""Qualcomm's published libraries, and which of them a SoC needs. They are proprietary: never bundle them."""

import re

from hilbench.libraries.artifacts import MAVEN_CENTRAL, Artifact, Licence, Maven, UnpublishedError
from hilbench.libraries.platforms import Platform

LICENCE = Licence(
    "Qualcomm licence for its AI runtime",
    "https://central.sonatype.com/artifact/com.qualcomm.qti/qnn-runtime",
)

RUNTIME = "qnn-runtime"
# The versions that other runtimes were built with: the size in MB, and the SHA-256 where it is known.
_PINS: dict[str, tuple[float, str | None]] = {
    "2.50.0": (71.3, "b507656e4031d8aa6a7ab0fecf725b941096737ad7440ad7ea288f7c9cc9d743"),
    "2.51.0": (70, "6388face1d5aa5e8958d745e5a547e92b5bec6fc332dfb1b438b1e17ffa02861"),
    "2.52.0": (70, None),
}
_FIRST_HTP = 68  # older Hexagons are DSPs without the tensor processor
# By Hexagon version: values of `ro.soc.model`, then of `ro.board.platform`, which is all that Android 11 has.
_SOCS = {
    81: "SM8850 SM8845 SC8480XP SW6100 SAR2230P",
    79: "SM8750 SXR2330P",
    75: "SM8650 QCS8625 QCS8300 QCS8275",
    73: "SM8550 SM8635 SM7675 SM7550 SM7435 SM6450 QCM8550 QCS8550 QCM6690 QCS6690 QCS9075 QCS9100 SA8255"
    " SC8380XP SSG2115P SSG2125P SAR2130P SXR1230P kalama",
    69: "SM8450 SM8475 SM7475 SM7450 SM7425 SXR2230P SXR2250P taro",
    68: "SM8350 SM7350 SM7325 SM7315 QCM6490 QCS6490 SA8295 lahaina",
    66: "SM8250 SDM865 SM8150 SM7250 SM7225 SM7125 SM6375 SM6350 SM6225 SM6150 SM6125 SM4350 QRB5165 QCS7230"
    " kona msmnile lito atoll holi bengal trinket",
    65: "SM7150 SDM845 SDM710 SDM670",
}
_VERSIONS = {name.lower(): version for version, names in _SOCS.items() for name in names.split()}
# SoCs of several Hexagon versions share each of these platforms, or are not known to agree.
_OTHER_PLATFORMS = {"pineapple", "sun", "canoe", "volcano", "parrot", "crow", "blair", "pitti", "cliffs"}
_MODEL_NUMBER = re.compile(r"(sm|sc|sa|sw|sdm|sda|msm|apq|qcs|qcm|qrb|sxr|ssg|sar|cq)\d{3,4}")
_UNISOC = re.compile(r"sc[79][78]\d\d")  # SC7731 and SC9863A, unlike Qualcomm's SC7280 and SC8380
_BEFORE_HTP = re.compile(r"(sdm|sda|msm|apq)\d")


def hexagon_version(soc: str | None) -> int | None:
    """Such as 75 for SM8650, SM8650-AB or "QTI SM8650". None for a SoC that is not listed."""
    for word in _words(soc):
        number = _MODEL_NUMBER.match(word)
        if version := _VERSIONS.get(word) or (number and _VERSIONS.get(number[0])):
            return version
    return None


def is_qualcomm(soc: str | None) -> bool:
    return hexagon_version(soc) is not None or any(
        word in {"qualcomm", "snapdragon", "qcom", "qti", *_OTHER_PLATFORMS}
        or (_MODEL_NUMBER.match(word) and not _UNISOC.match(word))
        for word in _words(soc)
    )


def qnn_runtime(platform: Platform, version: str) -> Artifact:
    """For a SoC that is not listed it has every Stub and Skel, and QNN chooses."""
    require_htp(platform)
    hexagon = hexagon_version(platform.soc) or "[0-9][0-9]"
    names = ("System", "Htp", "HtpPrepare", f"HtpV{hexagon}Stub", f"HtpV{hexagon}Skel")
    members = tuple(f"jni/arm64-v8a/libQnn{name}.so" for name in names)
    size_mb, sha256 = _PINS.get(version, (None, None))
    source = Maven(MAVEN_CENTRAL, "com.qualcomm.qti", RUNTIME)
    return Artifact(RUNTIME, version, source, members, size_mb, sha256, LICENCE)


def require_htp(platform: Platform) -> None:
    """Raises UnpublishedError unless the device may have a Hexagon NPU that published libraries reach."""
    soc, hexagon = platform.soc, hexagon_version(platform.soc)
    if not soc:
        raise UnpublishedError("the device does not name its SoC, and the NPU's libraries are for Qualcomm's")
    if not is_qualcomm(soc):
        raise UnpublishedError(f"the NPU's libraries are for Qualcomm's SoCs, and this is {soc}")
    if (hexagon and hexagon < _FIRST_HTP) or any(map(_BEFORE_HTP.match, _words(soc))):
        raise UnpublishedError(f"{soc} has no Hexagon tensor processor (HTP), which came with V{_FIRST_HTP}")
    if platform.libc != "bionic" or platform.architecture.name != "aarch64":
        raise UnpublishedError(
            f"the NPU's libraries are published for Android on arm64-v8a, not for {platform}"
        )


def _words(soc: str | None) -> list[str]:
    return re.findall(r"[a-z0-9]+", (soc or "").lower())
