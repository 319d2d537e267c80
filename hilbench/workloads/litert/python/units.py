"""What the package needs for each backend. The host asks too, to tell what a device lacks."""

from __future__ import annotations

XNNPACK_FP16 = 0b111  # its flags for signed and unsigned 8 bits, and for forcing fp16

NO_COMPILED_MODEL = "an accelerator, fp16 and `cache` need ai-edge-litert 2.1 or later, or a `delegate`"
NO_COMPILER_CACHE = "`cache` on an NPU needs ai-edge-litert 2.4 or later"
NO_LITERT_PROFILE = "a per-layer profile needs ai-edge-litert in place of tflite-runtime"


def needs_compiled_model(backend: str, precision: str | None, cache: object, delegate: object) -> bool:
    """Whether LiteRT's Interpreter cannot do it."""
    return not delegate and (backend in ("gpu", "npu") or precision == "fp16" or bool(cache))
