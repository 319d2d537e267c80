"""A model of a few kilobytes for each runtime, made of operators that every accelerator takes."""

import functools
import tempfile
from pathlib import Path

import numpy as np

from hilbench.calibration.network import Network
from hilbench.calibration.writers import write
from hilbench.libraries.cache import cache_folder, creating

SUFFIXES = (".tflite", ".onnx", ".param", ".gguf")

_WIDTH, _VOCABULARY, _CONTEXT = 128, 64, 256


def tiny_model(suffix: str) -> Path:
    """In the cache, so that the reference outputs of one examination serve the next."""
    return _stored(suffix, cache_folder() / "doctor")


@functools.cache
def _stored(suffix: str, folder: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        (_write_decoder if suffix == ".gguf" else _write_convolution)(Path(scratch, f"tiny{suffix}"))
        for file in Path(scratch).iterdir():
            with creating(folder / file.name) as draft:
                draft.write_bytes(file.read_bytes())
    return folder / f"tiny{suffix}"


def _write_convolution(path: Path) -> None:
    net = Network()
    net.unary(net.conv(net.input((8, 16, 16)), 8, kernel=3), "relu")
    write(net, path)


def _write_decoder(path: Path) -> None:
    """One Llama block, in the precision that llama.cpp's GPU and NPU backends are made for."""
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(_VOCABULARY)
    writer.add_context_length(_CONTEXT)
    writer.add_block_count(1)
    writer.add_embedding_length(_WIDTH)
    writer.add_feed_forward_length(_WIDTH)
    writer.add_head_count(2)
    writer.add_layer_norm_rms_eps(1e-5)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(_WIDTH, np.float32))
    in_block = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    generator, stored_as = np.random.default_rng(0), gguf.GGMLQuantizationType.Q4_0
    for name, rows in {"token_embd": _VOCABULARY, **{f"blk.0.{name}": _WIDTH for name in in_block}}.items():
        weights = generator.normal(0, 0.05, (rows, _WIDTH)).astype(np.float32)
        writer.add_tensor(f"{name}.weight", gguf.quantize(weights, stored_as), raw_dtype=stored_as)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
