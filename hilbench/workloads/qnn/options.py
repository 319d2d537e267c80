"""Qualcomm's performance profiles and priorities. hilbench uses ONNX Runtime's names for them."""

# In the order of the numbers that the TFLite delegate and LiteRT give them.
PERFORMANCE_PROFILES = (
    "default",
    "sustained_high_performance",
    "burst",
    "high_performance",
    "power_saver",
    "low_power_saver",
    "high_power_saver",
    "low_balanced",
    "balanced",
    "extreme_power_saver",
)
PRIORITIES = ("low", "normal", "normal_high", "high")
NO_FP32 = "Hexagon computes in fp16, whatever is asked: say `precision: fp16`, or leave it out"


def profile_number(name: str) -> str:
    return str(PERFORMANCE_PROFILES.index(name))


def is_delegate(library: str) -> bool:
    return "qnn" in library.lower()


def delegate_options(
    backend: str | None, precision: str | None, profile: str | None, folder: str
) -> dict[str, str]:
    """For libQnnTFLiteDelegate.so, whose other libraries are in `folder`."""
    unit = "htp" if backend in (None, "npu") else str(backend)
    options = {"backend_type": unit}
    if unit != "gpu":
        options["skel_library_dir"] = folder
    if unit == "gpu" and precision in ("fp32", "fp16"):
        options["gpu_precision"] = "1" if precision == "fp32" else "2"
    if unit == "htp" and precision in ("int8", "fp16"):
        options["htp_precision"] = "0" if precision == "int8" else "1"
    if profile:
        options[f"{unit}_performance_mode"] = profile_number(profile)
    return options
