"""One small transformer with random weights, as each exporter would lay it out, and in numpy without a cache."""

import json

import numpy as np
import onnx
from onnx import numpy_helper, parser

VOCABULARY, WIDTH, CONTEXT, LAYERS = 1200, 16, 48, range(2)
_random = np.random.default_rng(3)
WEIGHTS = {
    name: _random.normal(0, spread, shape).astype(np.float16).astype(np.float32)
    for name, spread, shape in [
        ("wte", 1, (VOCABULARY, WIDTH)),
        ("wpe", 1, (CONTEXT, WIDTH)),
        ("head", 0.2, (WIDTH, VOCABULARY)),
        *((f"w{part}{layer}", 0.4, (WIDTH, WIDTH)) for layer in LAYERS for part in "qkv"),
    ]
}
_CONSTANTS = {"zero": 0, "one": 1, "axis0": [0], "axis1": [1], "end": [1 << 30]}
_SCALARS = {"scale": WIDTH**-0.5, "blocked": -1e4}
_HEADER = '<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>'


def recomputed(prompt, count):
    """The `count` tokens after `prompt`, each from the whole sequence."""
    tokens = list(prompt)
    for _ in range(count):
        x = WEIGHTS["wte"][tokens] + WEIGHTS["wpe"][: len(tokens)]
        for layer in LAYERS:
            q, k, v = (x @ WEIGHTS[f"w{part}{layer}"] for part in "qkv")
            scores = np.where(np.tri(len(tokens)), q @ k.T * WIDTH**-0.5, -np.inf)
            shares = np.exp(scores - scores.max(1, keepdims=True))
            x = x + shares / shares.sum(1, keepdims=True) @ v
        tokens.append(int((x[-1] @ WEIGHTS["head"]).argmax()))
    return tokens[len(prompt) :]


def _transformer(attention, positions="pos = Cast<to=7>(position_ids)"):
    """From `input_ids` and `attention_mask` to `scores`. `attention(layer)` makes `a` of `q`, `k` and `v`."""
    layers = "".join(
        "".join(f"{part}{n} = MatMul(x{n}, w{part}{n})\n" for part in "qkv")
        + f"{attention(n)}\nx{n + 1} = Add(x{n}, a{n})\n"
        for n in LAYERS
    )
    return f"""
        mask = Cast<to=7>(attention_mask)
        total = ReduceSum<keepdims=0>(mask)
        all = Range(zero, total, one)
        {positions}
        rows = Transpose(pos)
        is_later = Greater(all, rows)
        later = Cast<to=1>(is_later)
        bias = Mul(later, blocked)
        words = Gather(wte, input_ids)
        places = Gather(wpe, pos)
        x0 = Add(words, places)
        {layers}
        scores = MatMul(x{len(LAYERS)}, head)
    """


_COUNTED_POSITIONS = """
    sizes = Shape(input_ids)
    count = Gather(sizes, one)
    seen = Sub(total, count)
    new = Range(seen, total, one)
    pos = Unsqueeze(new, axis0)
"""


def _attend(n, past=("past_k{n}", "past_v{n}"), present=("new_k{n}", "new_v{n}")):
    (past_k, past_v), (keys, values) = past, present
    return f"""
        k4{n} = Unsqueeze(k{n}, axis1)
        v4{n} = Unsqueeze(v{n}, axis1)
        {keys} = Concat<axis=2>({past_k and f"{past_k},"} k4{n})
        {values} = Concat<axis=2>({past_v and f"{past_v},"} v4{n})
        kt{n} = Transpose<perm=[0,1,3,2]>({keys})
        dot{n} = MatMul(q{n}, kt{n})
        scaled{n} = Mul(dot{n}, scale)
        causal{n} = Add(scaled{n}, bias)
        shares{n} = Softmax(causal{n})
        a4{n} = MatMul(shares{n}, {values})
        a{n} = Squeeze(a4{n}, axis1)
    """.replace("{n}", str(n))


def _caches(side, dtype="float", width=WIDTH):
    length = "past_sequence_length" if side == "past" else "total_sequence_length"
    return [f"{dtype}[batch_size, 1, {length}, {width}] {side}_{part}{n}" for n in LAYERS for part in "kv"]


_IDS, _MASK = "int64[batch_size, sequence_length] input_ids", "int64[batch_size, total] attention_mask"
_POSITIONS = "int64[batch_size, sequence_length] position_ids"
_LOGITS = f"float[batch_size, sequence_length, {VOCABULARY}] logits"
_NAMES = {"wpe": "transformer.wpe.weight"} | {
    f"{side}_{part[0]}{n}": f"{prefix}.{n}.{part}"
    for side, prefix in (("past", "past_key_values"), ("new", "present"))
    for n in LAYERS
    for part in ("key", "value")
}


def _rename(graph):
    """To the exporters' names, which have dots."""
    for value in (*graph.input, *graph.output, *graph.initializer):
        value.name = _NAMES.get(value.name, value.name)
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [_NAMES.get(name, name) for name in names]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename(attribute.g)


def save(path, inputs, outputs, body, **saving):
    model = parser.parse_model(
        f"{_HEADER} decoder ({', '.join(inputs)}) => ({', '.join(outputs)}) {{{body}}}"
    )
    arrays = WEIGHTS | {name: np.array(value, np.int64) for name, value in _CONSTANTS.items()}
    arrays |= {name: np.float32(value) for name, value in _SCALARS.items()}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    _rename(model.graph)
    onnx.save(model, path, **saving)
    return path


def optimum(path, ids=_IDS, mask=_MASK, more=()):
    body = _transformer(_attend) + "logits = Identity(scores)"
    return save(path, [ids, *_caches("past"), mask, _POSITIONS, *more], [_LOGITS, *_caches("new")], body)


def with_past_alone(path):
    """The second of Optimum's older pair of files."""
    return optimum(path, ids="int64[batch_size, 1] input_ids")


def merged(path):
    """Its first branch ignores the cache, so a wrong `use_cache_branch` gives other tokens or fails."""
    inner = [f"own_{part}{n}" for n in LAYERS for part in "kv"]

    def branch(name, past):
        body = _transformer(lambda n: _attend(n, past, ("own_k{n}", "own_v{n}")))
        outputs = ", ".join(["float[?,?,?] scores", *(f"float[?,?,?,?] {each}" for each in inner)])
        return f"{name} = {name} () => ({outputs}) {{{body}}}"

    branches = branch("then_branch", ("past_k{n}", "past_v{n}")), branch("else_branch", ("", ""))
    body = f"logits, {', '.join(inner).replace('own', 'new')} = If<{', '.join(branches)}>(use_cache_branch)"
    inputs = [_IDS, _MASK, _POSITIONS, *_caches("past"), "bool[1] use_cache_branch"]
    return save(path, inputs, [_LOGITS, *_caches("new")], body)


def transformers_js(path):
    """With fp16 at its edges, no positions, and only the last logits. They are all negative."""

    def attention(n):
        casts = "".join(f"wide_{part}{n} = Cast<to=1>(past_{part}{n})\n" for part in "kv")
        casts += _attend(n, ("wide_k{n}", "wide_v{n}"), ("own_k{n}", "own_v{n}"))
        return casts + "".join(f"new_{part}{n} = Cast<to=10>(own_{part}{n})\n" for part in "kv")

    body = f"""{_transformer(attention, _COUNTED_POSITIONS)}
        back = Neg(num_logits_to_keep)
        start = Unsqueeze(back, axis0)
        kept = Slice(scores, start, end, axis1)
        logs = LogSoftmax(kept)
        logits = Cast<to=10>(logs)
    """
    inputs = [_IDS, _MASK, "int64 num_logits_to_keep", *_caches("past", "float16")]
    return save(path, inputs, [_LOGITS.replace("float", "float16"), *_caches("new", "float16")], body)


def genai(path):
    """With GroupQueryAttention, external weights, and a head size that only its config has."""
    lengths = f"""{_COUNTED_POSITIONS}
        last = Sub(total, one)
        lasts = Unsqueeze(last, axis0)
        seqlens = Cast<to=6>(lasts)
        total32 = Cast<to=6>(total)
    """

    def attention(n):
        return f"""a{n}, new_k{n}, new_v{n} = com.microsoft.GroupQueryAttention<num_heads=1, kv_num_heads=1>(
            q{n}, k{n}, v{n}, past_k{n}, past_v{n}, seqlens, total32)"""

    config = {"model": {"context_length": 40, "decoder": {"head_size": WIDTH}}}
    path.with_name("genai_config.json").write_text(json.dumps(config))
    inputs, outputs = _caches("past", width="kv_cache_dim"), _caches("new", width="kv_cache_dim")
    body = _transformer(attention, lengths) + "logits = Identity(scores)"
    external = {"save_as_external_data": True, "location": f"{path.name}.data"}
    return save(path, [_IDS, _MASK, *inputs], [_LOGITS, *outputs], body, **external)


def gpt2(path):
    """As ONNX Runtime's own converter writes it: keys and values in one tensor, int32, and a mask of floats."""

    def attention(n):
        return f"""
            old_k{n} = Gather(past_{n}, zero)
            old_v{n} = Gather(past_{n}, one)
            {_attend(n, ("old_k{n}", "old_v{n}"), ("own_k{n}", "own_v{n}"))}
            k5{n} = Unsqueeze(own_k{n}, axis0)
            v5{n} = Unsqueeze(own_v{n}, axis0)
            present_{n} = Concat<axis=0>(k5{n}, v5{n})
        """

    inputs = [_IDS.replace("64", "32"), _POSITIONS.replace("64", "32"), _MASK.replace("int64", "float")]
    inputs += [f"float[2, batch_size, 1, past_seq_len, {WIDTH}] past_{n}" for n in LAYERS]
    presents = [f"float[2, batch_size, 1, total_seq_len, {WIDTH}] present_{n}" for n in reversed(LAYERS)]
    return save(path, inputs, [*presents, _LOGITS], _transformer(attention) + "logits = Identity(scores)")


EXPORTS = (optimum, with_past_alone, merged, transformers_js, genai, gpt2)
