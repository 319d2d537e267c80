"""Llama-style decoders of any size with random weights, as GGUF and ONNX files that the real runtimes can run."""

from dataclasses import dataclass

import gguf
import numpy as np
import onnx
from onnx import numpy_helper, parser

BLOCK = 32  # weights that share a scale


@dataclass(frozen=True)
class Sizes:
    blocks: int = 2
    width: int = 64
    feed_forward: int = 96
    vocabulary: int = 160
    heads: int = 4
    kv_heads: int = 2
    head_size: int = 32

    def matrices(self):
        """Channels and depth."""
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        return {
            "attn_q": (queries, self.width),
            "attn_k": (keys, self.width),
            "attn_v": (keys, self.width),
            "attn_output": (self.width, queries),
            "ffn_gate": (self.feed_forward, self.width),
            "ffn_up": (self.feed_forward, self.width),
            "ffn_down": (self.width, self.feed_forward),
        }

    @property
    def weights(self):
        return self.blocks * sum(a * b for a, b in self.matrices().values()) + self.vocabulary * self.width


SMALL = Sizes()


def _rows(depth):
    """A few, to be repeated: the values do not change the time."""
    return np.random.default_rng(depth).normal(0, 0.02, (17, depth)).astype(np.float32)


def write_gguf(path, sizes=SMALL, storage="Q4_0", *, architecture="llama", settings=(), shapes=(), **writing):
    """`settings` and `shapes` add to a tied model's or replace them. None leaves one out."""
    writer = gguf.GGUFWriter(path, architecture, **writing)
    usual = {
        "block_count": sizes.blocks,
        "context_length": 4096,
        "embedding_length": sizes.width,
        "feed_forward_length": sizes.feed_forward,
        "vocab_size": sizes.vocabulary,
        "attention.head_count": sizes.heads,
        "attention.head_count_kv": sizes.kv_heads,
        "attention.key_length": sizes.head_size,
        "attention.value_length": sizes.head_size,
        "attention.layer_norm_rms_epsilon": 1e-5,
    }
    for key, value in (usual | dict(settings)).items():
        if value is not None:
            kind = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
            writer.add_key_value(f"{architecture}.{key}", value, kind)
    writer.add_tokenizer_model("no_vocab")
    in_block = sizes.matrices() | dict.fromkeys(("attn_norm", "ffn_norm"), (sizes.width,))
    tensors = {"token_embd": (sizes.vocabulary, sizes.width), "output_norm": (sizes.width,)}
    tensors |= {f"blk.{n}.{name}": shape for n in range(sizes.blocks) for name, shape in in_block.items()}
    for name, shape in (tensors | dict(shapes)).items():
        if shape and len(shape) == 1:
            writer.add_tensor(f"{name}.weight", np.ones(shape, np.float32))
        elif shape:
            kind = gguf.GGMLQuantizationType[storage]
            rows = gguf.quantize(_rows(shape[-1]), kind)
            writer.add_tensor(f"{name}.weight", np.resize(rows, (*shape[:-1], rows.shape[1])), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def write_onnx(path, sizes=SMALL, *, fused=True, nbits=False, merged=False, last_logits=False):
    """`fused` attention is GroupQueryAttention. `nbits` packs the blocks' weights, and leaves the tied head."""
    arrays = {
        "table": np.resize(_rows(sizes.width), (sizes.vocabulary, sizes.width)),
        "gain": np.ones(sizes.width, np.float32),
        "one": np.array([1]),
        "last": np.array([-1]),
        "end": np.array([1 << 30]),
        "by_head": np.array([0, 0, -1, sizes.head_size]),
        "joined": np.array([0, 0, -1]),
        "group": np.array([1, sizes.heads // sizes.kv_heads, 1, 1]),
    }

    def product(name, source, n):
        (channels, depth), weights = sizes.matrices()[name], f"{name}_weights{n}"
        if not nbits:
            arrays[weights] = np.resize(_rows(channels), (depth, channels))
            return f"{name}_{n} = MatMul({source}, {weights})"
        packed = np.arange(251, dtype=np.uint8)
        arrays[weights] = np.resize(packed, (channels, depth // BLOCK, BLOCK // 2))
        arrays[f"{weights}_scales"] = np.full(channels * depth // BLOCK, 0.004, np.float32)
        form = f"K={depth}, N={channels}, bits=4, block_size={BLOCK}, accuracy_level=4"
        return f"{name}_{n} = com.microsoft.MatMulNBits<{form}>({source}, {weights}, {weights}_scales)"

    def attention(n):
        if fused:
            return f"""attended{n}, new_key{n}, new_value{n} = com.microsoft.GroupQueryAttention
                <num_heads={sizes.heads}, kv_num_heads={sizes.kv_heads}>
                (attn_q_{n}, attn_k_{n}, attn_v_{n}, past_key{n}, past_value{n}, seen, total)"""
        heads = "".join(
            f"{part}4_{n} = Reshape(attn_{part}_{n}, by_head) {part}{n} = Transpose<perm=[0,2,1,3]>({part}4_{n}) "
            for part in "qkv"
        )
        return f"""{heads}
            new_key{n} = Concat<axis=2>(past_key{n}, k{n})
            new_value{n} = Concat<axis=2>(past_value{n}, v{n})
            keys{n} = Tile(new_key{n}, group)
            values{n} = Tile(new_value{n}, group)
            turned{n} = Transpose<perm=[0,1,3,2]>(keys{n})
            scores{n} = MatMul(q{n}, turned{n})
            shares{n} = Softmax(scores{n})
            sums{n} = MatMul(shares{n}, values{n})
            back{n} = Transpose<perm=[0,2,1,3]>(sums{n})
            attended{n} = Reshape(back{n}, joined)"""

    def block(n):
        return f"""
            normed{n} = SimplifiedLayerNormalization(x{n}, gain)
            {" ".join(product(f"attn_{part}", f"normed{n}", n) for part in "qkv")}
            {attention(n)}
            {product("attn_output", f"attended{n}", n)}
            y{n} = Add(x{n}, attn_output_{n})
            again{n} = SimplifiedLayerNormalization(y{n}, gain)
            {product("ffn_gate", f"again{n}", n)}
            {product("ffn_up", f"again{n}", n)}
            opened{n} = com.microsoft.QuickGelu<alpha=1.0>(ffn_gate_{n})
            hidden{n} = Mul(opened{n}, ffn_up_{n})
            {product("ffn_down", f"hidden{n}", n)}
            x{n + 1} = Add(y{n}, ffn_down_{n})"""

    body = f"""
        count = ReduceSum<keepdims=0>(attention_mask, one)
        before = Sub(count, one)
        seen = Cast<to=6>(before)
        whole = ReduceSum<keepdims=0>(attention_mask)
        total = Cast<to=6>(whole)
        x0 = Gather(table, input_ids)
        {"".join(map(block, range(sizes.blocks)))}
        kept = {f"Slice(x{sizes.blocks}, last, end, one)" if last_logits else f"Identity(x{sizes.blocks})"}
        head = Transpose(table)
        logits = MatMul(kept, head)"""
    caches = [(f"{part}{n}", f"{n}.{part}") for n in range(sizes.blocks) for part in ("key", "value")]
    inputs = [
        "int64[batch_size, sequence_length] input_ids",
        "int64[batch_size, total_length] attention_mask",
    ]
    cache = f"float[batch_size, {sizes.kv_heads}, %s_sequence_length, {sizes.head_size}] "
    inputs += [cache % "past" + f"past_{name}" for name, _ in caches]
    outputs = [f"float[batch_size, ?, {sizes.vocabulary}] logits"]
    outputs += [cache % "total" + f"new_{name}" for name, _ in caches]
    if merged:
        inputs.append("bool[1] use_cache_branch")
        branches = (
            f"{side}_branch = {side} () => ({', '.join(outputs)}) {{{body}}}" for side in ("then", "else")
        )
        results = ", ".join(f"outer_{each.rpartition(' ')[2]}" for each in outputs)
        body = f"{results} = If<{', '.join(branches)}>(use_cache_branch)"
        outputs = [" outer_".join(each.rsplit(" ", 1)) for each in outputs]
    header = '<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>'
    model = parser.parse_model(f"{header} decoder ({', '.join(inputs)}) => ({', '.join(outputs)}) {{{body}}}")
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    if not merged:
        _name_caches(model.graph, caches)
    onnx.save(model, path)
    return path


def _name_caches(graph, caches):
    """The exporters' names have dots, which the text form does not allow."""
    names = {f"past_{name}": f"past_key_values.{dotted}" for name, dotted in caches}
    names |= {f"new_{name}": f"present.{dotted}" for name, dotted in caches}
    for value in (*graph.input, *graph.output):
        value.name = names.get(value.name, value.name)
    for tensors in (tensors for node in graph.node for tensors in (node.input, node.output)):
        tensors[:] = [names.get(name, name) for name in tensors]
