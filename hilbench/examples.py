"""Model files to try hilbench with. They have a real network's layers and random weights, so they suit only timing."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hilbench.calibration.network import Activation, Network
from hilbench.calibration.writers import WRITERS, write
from hilbench.errors import InputError
from hilbench.inputs.names import unknown

# Sandler et al., 2018, table 2: the expansion, channels, repeats and stride of each stage.
_MOBILENET_V2 = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)
_MOBILENETS = {  # the width, the image's side and the precision
    "mobilenet": (1.0, 224, "fp32"),
    "mobilenet-int8": (1.0, 224, "int8"),
    "mobilenet-wide": (1.4, 224, "fp32"),
    "mobilenet-small": (0.5, 96, "fp32"),
}
_CHAT = "chat.gguf"
_Q4_0_BLOCK = np.dtype([("scale", "<f2"), ("nibbles", "u1", 16)])  # of 32 weights

NAMES = (*(f"{stem}{suffix}" for stem in _MOBILENETS for suffix in WRITERS), _CHAT)


class LlamaSizes(NamedTuple):
    blocks: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    vocabulary: int
    context: int


SMOLLM2_135M = LlamaSizes(30, 576, 1536, heads=9, kv_heads=3, vocabulary=49152, context=8192)


def check_name(path: Path) -> None:
    if path.name.lower() not in NAMES:
        raise InputError(unknown("example", path.name, NAMES))


def write_example(path: Path) -> None:
    """The file's name says which."""
    check_name(path)
    if path.name.lower() == _CHAT:
        write_llama(path, SMOLLM2_135M)
    else:
        width, side, precision = _MOBILENETS[path.stem.lower()]
        write(_mobilenet_v2(width, side), path, precision)


def _mobilenet_v2(width: float, side: int) -> Network:
    net = Network()

    def widened(channels: int) -> int:
        return 8 * round(channels * width / 8)

    def conv(x: Activation, channels: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> Activation:
        return net.unary(net.conv(x, channels, kernel, stride, groups), "relu6")

    x = conv(net.input((3, side, side)), widened(32), kernel=3, stride=2)
    for expansion, channels, repeats, first_stride in _MOBILENET_V2:
        for stride in (first_stride, *[1] * (repeats - 1)):
            y = conv(x, expansion * x.channels) if expansion > 1 else x
            y = conv(y, y.channels, kernel=3, stride=stride, groups=y.channels)
            y = net.conv(y, widened(channels))
            x = net.binary(x, y, "add") if x.shape == y.shape else y
    net.dense(net.global_pool(conv(x, max(widened(1280), 1280))), 1000)
    return net


def write_llama(path: Path, sizes: LlamaSizes) -> None:
    """In Q4_0, the precision that llama.cpp's GPU and NPU backends are made for. It has no words, only token ids."""
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(sizes.vocabulary)
    writer.add_context_length(sizes.context)
    writer.add_block_count(sizes.blocks)
    writer.add_embedding_length(sizes.width)
    writer.add_feed_forward_length(sizes.feed_forward)
    writer.add_head_count(sizes.heads)
    writer.add_head_count_kv(sizes.kv_heads)
    writer.add_layer_norm_rms_eps(1e-5)

    width, kv_width = sizes.width, sizes.width // sizes.heads * sizes.kv_heads
    in_a_block = {
        **dict.fromkeys(("attn_q", "attn_output"), (width, width)),
        **dict.fromkeys(("attn_k", "attn_v"), (kv_width, width)),
        **dict.fromkeys(("ffn_gate", "ffn_up"), (sizes.feed_forward, width)),
        "ffn_down": (width, sizes.feed_forward),
    }
    matrices, norms = {"token_embd": (sizes.vocabulary, width)}, ["output_norm"]
    for block in range(sizes.blocks):
        matrices |= {f"blk.{block}.{name}": shape for name, shape in in_a_block.items()}
        norms += [f"blk.{block}.attn_norm", f"blk.{block}.ffn_norm"]
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))
    generator = np.random.default_rng(0)
    for name, (rows, columns) in matrices.items():
        blocks = np.empty((rows, columns // 32), _Q4_0_BLOCK)
        blocks["nibbles"] = generator.integers(256, size=(*blocks.shape, 16), dtype=np.uint8)
        # A nibble's spread is 4.6, so a row keeps its input's size. The signs cancel the nibbles' mean.
        blocks["scale"] = generator.choice((-1, 1), blocks.shape) / (4.6 * math.sqrt(columns))
        writer.add_tensor(f"{name}.weight", blocks.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType.Q4_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
