"""What is read of a language model's file."""

import random
import struct
from dataclasses import replace

import gguf
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from hilbench.errors import InputError
from hilbench.formats import load_decoder, load_graph
from hilbench.formats.gguf import header
from tests.model.decoders import SMALL, Sizes, write_gguf, write_onnx
from tests.workloads.models import onnx_classifier

SIZES = "blocks: 2, width: 64, feed_forward: 96, vocabulary: 160, heads: 4, kv_heads: 2, head_size: 32"
CACHED_VALUES = 2 * 2 * 2 * 32  # for a position: blocks, keys and values, KV heads, head size


@pytest.fixture
def from_gguf(tmp_path):
    return lambda *given, **named: load_decoder(write_gguf(tmp_path / "m.gguf", *given, **named))


def sizes_of(decoder):
    return [(each.depth, each.channels) for each in decoder.projections]


@pytest.mark.parametrize(
    ("storage", "bits", "precision"),
    [
        ("F32", 32, "fp32"),
        ("F16", 16, "fp16"),
        ("Q8_0", 8.5, "int8"),
        ("Q5_1", 6, "int8"),
        ("Q4_0", 4.5, "int8"),
    ],
)
def test_a_token_reads_the_bytes_that_are_stored(from_gguf, write, storage, bits, precision):
    decoder = from_gguf(SMALL, storage)
    assert (decoder.weight_bytes_per_token, decoder.precision) == (SMALL.weights * bits / 8, precision)
    assert decoder.cache_bytes(10) == 10 * CACHED_VALUES * 2
    described = load_decoder(write("m.yaml", f"decoder: {{{SIZES}, weights: {storage}}}"))
    assert described.blocks == decoder.blocks


def test_an_embedding_is_looked_up_and_only_the_head_is_streamed(from_gguf):
    tied, untied = from_gguf(), from_gguf(shapes={"output": (160, 64), "position_embd": (4096, 64)})
    assert (tied.head.name, untied.head.name) == ("token_embd", "output")
    for decoder in (tied, untied):
        streamed = sum(layer.stored_bytes or 0 for layer in decoder.graph(1).layers)
        assert streamed == SMALL.weights * 4.5 / 8 + CACHED_VALUES * 2


def test_a_token_meets_some_experts_and_a_prompt_meets_all(from_gguf):
    shapes = {f"blk.{n}.ffn_up": None for n in (0, 1)} | {f"blk.{n}.ffn_up_exps": (8, 96, 64) for n in (0, 1)}
    decoder, expert = from_gguf(settings={"expert_used_count": 2}, shapes=shapes), 2 * 96 * 64
    assert decoder.graph(1).weight_elements == SMALL.weights + expert
    assert decoder.graph(500).weight_elements == SMALL.weights + 7 * expert
    assert decoder.graph(500).flops - from_gguf().graph(500).flops == pytest.approx(
        2 * 500 * expert, rel=0.01
    )


@pytest.mark.parametrize(
    ("architecture", "pattern", "windows"),
    [
        ("gemma3", None, [16, 16, 16, 16, 16, None]),
        ("gemma2", None, [16, None] * 3),
        ("phi3", None, [None] * 6),
        ("new", 3, [16, 16, None] * 2),
        ("new", [False, True, True, False, True, True], [None, 16, 16] * 2),
    ],
)
def test_which_blocks_have_a_window(from_gguf, architecture, pattern, windows):
    settings = {"attention.sliding_window": 16, "attention.sliding_window_pattern": pattern}
    decoder = from_gguf(Sizes(blocks=6), architecture=architecture, settings=settings)
    assert [each.window for each in decoder.attentions] == windows
    assert decoder.cache_bytes(100) == sum(window or 100 for window in windows) * CACHED_VALUES


@pytest.mark.parametrize(("tokens", "past", "window"), [(9, 0, None), (9, 0, 4), (1, 9, 4), (5, 2, 4)])
def test_scores_are_those_that_the_mask_leaves(from_gguf, tokens, past, window):
    attention = replace(from_gguf().attentions[0], window=window)
    distances = np.arange(past, past + tokens)[:, None] - np.arange(past + tokens)
    assert attention.scores(tokens, past) == ((distances >= 0) & (distances < (window or 99))).sum()


def test_a_hybrid_model_caches_only_where_it_attends(from_gguf):
    decoder = from_gguf(settings={"attention.head_count_kv": [0, 1]})
    assert [block.attention and block.attention.kv_heads for block in decoder.blocks] == [None, 1]


def test_heads_default_as_in_llama_cpp(from_gguf):
    absent = dict.fromkeys(("attention.head_count_kv", "attention.key_length", "attention.value_length"))
    attention = from_gguf(settings=absent).attentions[0]
    assert (attention.kv_heads, attention.key_size, attention.value_size) == (4, 16, 16)


def test_the_parts_of_a_split_model_are_one_model(from_gguf, tmp_path):
    write_gguf(tmp_path / "s.gguf", split_max_tensors=8)
    first, second, third = sorted(tmp_path.glob("s-*"))
    assert load_decoder(first).blocks == from_gguf().blocks
    with pytest.raises(InputError, match="Name the first"):
        load_decoder(second)
    third.unlink()
    with pytest.raises(InputError, match=f"its part {third.name} is not beside it"):
        load_decoder(tmp_path / ".." / tmp_path.name / first.name)  # under a name that has not been read yet


def with_setting(path, value, count=1):
    """The same file with one more setting in front, of a length that keeps the weights aligned."""
    content = path.read_bytes()
    key = b"k" * (32 - (8 + len(value)) % 32)
    settings = struct.pack("<Q", struct.unpack_from("<Q", content, 16)[0] + count)
    path.write_bytes(content[:16] + settings + struct.pack("<Q", len(key)) + key + value + content[24:])
    return path


def array_of(kind, count):
    return struct.pack("<IIQ", gguf.GGUFValueType.ARRAY, gguf.GGUFValueType[kind], count)


def test_a_vocabulary_is_passed_over(from_gguf, tmp_path, monkeypatch):
    path = with_setting(write_gguf(tmp_path / "words.gguf"), array_of("INT32", 150_000) + bytes(600_000))
    with_setting(path, array_of("STRING", 150_000) + (struct.pack("<Q", 4) + b"word") * 150_000)
    path.write_bytes(path.read_bytes().replace(b"kk", b"jk", 1))
    reads, get = [], gguf.GGUFReader._get
    monkeypatch.setattr(gguf.GGUFReader, "_get", lambda *given: reads.append(1) or get(*given))
    blocks = load_decoder(path).blocks
    assert 0 < len(reads) < 500
    assert blocks == from_gguf().blocks


@pytest.mark.parametrize(
    ("value", "count", "message"),
    [
        (array_of("STRING", 2**60), 1, "limit of 4,000,000 words"),
        (array_of("FLOAT32", 2**62), 1, "cut short"),
        (array_of("STRING", 2) + struct.pack("<Q", 2**64 - 1), 1, "damaged"),
        (array_of("ARRAY", 1) * 2000, 1, "damaged"),
        (struct.pack("<IQ", gguf.GGUFValueType.STRING, 2**63), 1, "cut short"),
        (struct.pack("<II", 99, 0), 1, "damaged"),
        (struct.pack("<II", gguf.GGUFValueType.UINT32, 0), 2**50, "limit of 5,000 settings"),
    ],
    ids=range(7),
)
def test_a_header_that_lies_is_refused(tmp_path, value, count, message):
    with pytest.raises(InputError, match=message):
        load_decoder(with_setting(write_gguf(tmp_path / "m.gguf"), value, count))


def test_only_the_header_has_a_limit(from_gguf, monkeypatch):
    monkeypatch.setattr(header, "MAX_HEADER_BYTES", 4096)
    assert from_gguf().blocks
    with pytest.raises(InputError, match="header is over the limit"):
        from_gguf(settings={"note": "n" * 5000})


@pytest.mark.parametrize(
    ("kept", "message"), [(0, "not a GGUF"), (10, "cut short"), (900, "cut"), (-64, "cut")]
)
def test_a_download_that_did_not_finish(tmp_path, kept, message):
    path = write_gguf(tmp_path / "m.gguf")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=message):
        load_decoder(path)


def test_any_damage_gives_a_decoder_or_a_message(tmp_path):
    content, chance, refused = (
        write_gguf(tmp_path / "m.gguf", Sizes(blocks=1)).read_bytes(),
        random.Random(1),
        0,
    )
    for number in range(60):
        damaged = bytearray(content)
        damaged[chance.randrange(1100)] = chance.choice((0, 1, 9, 127, 255))
        (path := tmp_path / f"{number}.gguf").write_bytes(damaged)
        try:
            assert load_decoder(path).graph(2).flops > 0
        except InputError:
            refused += 1
    assert 0 < refused < 60


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architecture": "bert", "settings": {"attention.causal": False}}, "no decoder.*'bert'"),
        ({"shapes": {"token_embd": None}}, "no decoder"),
        ({"settings": {"block_count": None}}, "llama.block_count is missing"),
        ({"settings": {"block_count": 3}}, "no weights for block 2"),
        ({"settings": {"block_count": 10**9}}, "limit of 1,000 blocks"),
        ({"settings": {"attention.head_count": "four"}}, "head_count is not a size"),
    ],
)
def test_a_gguf_file_that_is_no_usable_decoder(from_gguf, changes, message):
    with pytest.raises(InputError, match=message):
        from_gguf(**changes)


@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize("nbits", [False, True])
@pytest.mark.parametrize("fused", [False, True])
def test_each_onnx_form_is_the_same_decoder(from_gguf, tmp_path, fused, nbits, merged):
    decoder = load_decoder(write_onnx(tmp_path / "m.onnx", fused=fused, nbits=nbits, merged=merged))
    twin = from_gguf()
    assert sizes_of(decoder) == sizes_of(twin)
    assert [len(block.before_attention) for block in decoder.blocks] == [3, 3]
    assert decoder.attentions == [replace(each, element_bytes=4, fused=fused) for each in twin.attentions]
    head = 160 * 64
    assert decoder.weight_bytes_per_token == 4 * head + (SMALL.weights - head) * (
        0.5 + 4 / 32 if nbits else 4
    )
    assert (decoder.precision, decoder.head.precision) == ("int8" if nbits else "fp32", "fp32")


def test_a_prompt_pays_for_the_logits_that_the_file_computes(tmp_path):
    every, last = (
        load_decoder(write_onnx(tmp_path / f"{cut}.onnx", last_logits=cut)) for cut in (False, True)
    )
    assert every.graph(11).flops - last.graph(11).flops == 10 * 2 * 160 * 64


def edited(path, edit):
    model = onnx.load(path)
    edit(model.graph)
    onnx.save(model, path)
    return load_decoder(path)


def test_onnx_windows_and_experts(tmp_path):
    def edit(graph):
        attention = next(node for node in graph.node if node.op_type == "GroupQueryAttention")
        attention.attribute.append(onnx.helper.make_attribute("local_window_size", 16))
        packed = {"up": np.zeros((8, 96, 32), np.uint8), "scales": np.zeros((8, 96), np.float32)}
        graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in packed.items())
        up = next(node for node in graph.node if node.output[0] == "ffn_up_0")
        up.CopyFrom(
            onnx.helper.make_node("QMoE", ["again0", "ffn_gate_0", "up", "scales"], ["ffn_up_0"], k=2)
        )

    decoder = edited(write_onnx(tmp_path / "m.onnx"), edit)
    assert [each.window for each in decoder.attentions] == [16, None]
    assert decoder.weight_bytes_per_token == 4 * (SMALL.weights - 96 * 64) + 2 * 96 * (32 + 4)


def test_a_routers_softmax_is_no_attention(tmp_path):
    def edit(graph):
        gate = next(node for node in graph.node if node.op_type == "QuickGelu")
        gate.CopyFrom(onnx.helper.make_node("Softmax", gate.input, gate.output))

    assert len(edited(write_onnx(tmp_path / "m.onnx", fused=False), edit).blocks) == 2


@pytest.mark.parametrize(
    ("op", "message"), [("GroupQueryAttention", "its attention"), ("Transpose", "logits")]
)
def test_an_onnx_decoder_is_not_guessed_at(tmp_path, op, message):
    def edit(graph):
        for node in graph.node:
            node.op_type = node.op_type.replace(op, "Unheard")

    with pytest.raises(InputError, match=message):
        edited(write_onnx(tmp_path / "m.onnx"), edit)


def test_networks_and_decoders_are_told_apart(tmp_path, write):
    onnx_classifier(tmp_path / "net.onnx")
    assert load_decoder(tmp_path / "net.onnx") is None
    assert load_decoder(write("net.yaml", "input: 8x8x3\nlayers: [{op: relu}]")) is None
    for path in (write_gguf(tmp_path / "m.gguf"), write("m.yaml", f"decoder: {{{SIZES}}}")):
        with pytest.raises(InputError, match="it is a language model"):
            load_graph(path)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("weights: q4_k_m", "q4_k"),
        ("experts: 8", "experts_used"),
        ("experts_used: 2", "2 of 1"),
        ("full_attention_every: 4", "needs a `window`"),
        ("windw: 4", "window"),
    ],
)
def test_mistakes_in_a_description(write, more, message):
    with pytest.raises(InputError, match=message):
        load_decoder(write("m.yaml", f"decoder: {{{SIZES}, {more}}}"))
