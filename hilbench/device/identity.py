"""What a device is, and its software stack. What cannot be found is None."""

import re
from dataclasses import dataclass

from hilbench.device.steps import Command
from hilbench.device.target import Nodes, Target

_TREE = "/sys/firmware/devicetree/base"
_RKNPU_VERSIONS = ("/sys/kernel/debug/rknpu/version", "/proc/rknpu/version")
_MALI_VERSIONS = ("/sys/module/mali_kbase/version", "/sys/module/bifrost_kbase/version")
PATTERNS = (*_RKNPU_VERSIONS, *_MALI_VERSIONS, "/sys/module/galcore/version")

_QUALCOMM = str(0x5143)

_QUERIES = {
    "properties": Command("getprop"),
    "uname": Command("uname", "-rm"),
    # Device-tree strings end in a NUL, which shells do not read.
    "board": Command("strings", f"{_TREE}/model"),
    "compatible": Command("strings", f"{_TREE}/compatible"),
    "cpu": Command("grep", "-m1", "model name", "/proc/cpuinfo"),
    "os": Command("grep", "-m1", "PRETTY_NAME", "/etc/os-release"),
}
_ANDROID_QUERIES = {
    "gles": Command("dumpsys", "SurfaceFlinger"),
    "services": Command("service", "list"),
    "hals": Command("lshal", "-i"),
    "npu_feature": Command("pm", "has-feature", "android.hardware.npu"),
    "npu_info": Command("cmd", "npu", "info"),
}


@dataclass(frozen=True)
class Identity:
    model: str | None
    soc: str | None
    abi: str | None
    kernel: str | None
    build: str | None
    android: str | None
    api_level: int | None
    gpu_driver: str | None
    gpu_driver_version: str | None
    npu_driver_version: str | None
    nnapi_devices: tuple[str, ...]
    npu_feature: bool | None
    npu_manager: str | None


def identify(target: Target, nodes: Nodes, gpu_driver: str | None) -> tuple[Identity, dict[str, str]]:
    """The identity, and Android's system properties."""
    queries = _QUERIES | (_ANDROID_QUERIES if target.android else {})
    results = dict(zip(queries, target.apply(list(queries.values())), strict=True))
    # lshal prints its list, and then fails over the services that the shell user may not ask.
    answers = {name: result.text for name, result in results.items() if result.ok or name == "hals"}
    properties = properties_in(answers.get("properties", ""))

    def find(query: str, pattern: str) -> str | None:
        match = re.search(pattern, answers.get(query, ""), re.MULTILINE)
        return match[1].strip() if match else None

    def first_node(paths: tuple[str, ...]) -> str | None:
        return next((text for path in paths if (text := nodes.get(path))), None)

    hals = "\n".join(answers.get(query, "") for query in ("services", "hals"))
    api_level = properties.get("ro.build.version.sdk", "")
    has_npu = results["npu_feature"].text if "npu_feature" in results else ""
    identity = Identity(
        model=properties.get("ro.product.model") or find("board", r"(.+)"),
        soc=properties.get("ro.soc.model")
        or properties.get("ro.board.platform")
        or find("compatible", r",([^,\n]+)\Z")
        or find("cpu", r":(.+)"),
        abi=properties.get("ro.product.cpu.abi") or find("uname", r" (\S+)"),
        kernel=find("uname", r"(\S+)"),
        build=properties.get("ro.build.fingerprint") or find("os", r'="?([^"]+)'),
        android=properties.get("ro.build.version.release"),
        api_level=int(api_level) if re.fullmatch(r"[0-9]{1,3}", api_level) else None,
        gpu_driver=gpu_driver,
        gpu_driver_version=find("gles", r"^GLES:.*OpenGL ES \S+ (.+)")
        or _vulkan_driver_version(target)
        or first_node(_MALI_VERSIONS),
        npu_driver_version=first_node((*_RKNPU_VERSIONS, "/sys/module/galcore/version")),
        nnapi_devices=tuple(sorted(set(re.findall(r"neuralnetworks\S*IDevice/([\w.-]+)", hals)))),
        npu_feature={"true": True, "false": False}.get(has_npu),
        npu_manager=answers.get("npu_info") or None,
    )
    return identity, properties


def properties_in(listing: str) -> dict[str, str]:
    """From what `getprop` prints."""
    return dict(re.findall(r"^\[(.+?)\]: \[(.*)\]\s*$", listing, re.MULTILINE))


def _vulkan_driver_version(target: Target) -> str | None:
    """Where SurfaceFlinger draws with Vulkan it names no GLES driver. This is the version as GLES words it."""
    if not target.android:
        return None
    text = target.apply([Command("cmd", "gpu", "vkjson")])[0].value or ""
    numbers = dict(re.findall(r'"(vendorID|driverVersion)"\s*:\s*([0-9]{1,10})', text))
    if numbers.get("vendorID") == _QUALCOMM and "driverVersion" in numbers:
        packed = int(numbers["driverVersion"])
        return f"V@{packed >> 12 & 0x3FF:04}.{packed & 0xFFF}"
    info = re.search(r'"driverInfo"\s*:\s*"([^"\\]{1,200})', text)
    return info[1] if info else None
