"""A small `.litertlm` file that really generates, packed by LiteRT-LM's own builder."""

import json

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from litert_lm_builder import litertlm_builder
from litert_lm_builder.runtime.proto import llm_metadata_pb2

WORDS, CONTEXT, PREFILL, STOP_TOKEN = 32, 64, 16, 5
_TYPES = {"float32": schema.TensorType.FLOAT32, "int32": schema.TensorType.INT32}


class _Graph:
    def __init__(self, model):
        self.model, self.graph = model, schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []

    def tensor(self, shape, dtype="float32"):
        tensor = schema.TensorT()
        tensor.name, tensor.type, tensor.shape = f"t{len(self.graph.tensors)}", _TYPES[dtype], list(shape)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, values):
        index = self.tensor(values.shape, values.dtype.name)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        return index

    def apply(self, name, inputs, shape, dtype="float32"):
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = code.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, name)
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = inputs, [self.tensor(shape, dtype)]
        if name == "GATHER":  # the one whose options may not be left out
            operator.builtinOptionsType = schema.BuiltinOptions.GatherOptions
            operator.builtinOptions = schema.GatherOptionsT()
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return operator.outputs[0]

    def sign(self, key, inputs, outputs):
        def named(tensors):
            return [schema.TensorMapT(name=name, tensorIndex=index) for name, index in tensors.items()]

        self.graph.name, self.graph.inputs, self.graph.outputs = key, [*inputs.values()], [*outputs.values()]
        signature = schema.SignatureDefT(named(inputs), named(outputs), key, len(self.model.subgraphs))
        self.model.signatureDefs.append(signature)
        self.model.subgraphs.append(self.graph)


def _add_signature(model, key, tokens, layers):
    """The word after each is the next in the vocabulary, so every text soon comes to the stop token."""
    graph, cache = _Graph(model), (1, 1, CONTEXT, 4)
    inputs = {
        "tokens": graph.tensor((1, tokens), "int32"),
        "input_pos": graph.tensor((tokens,), "int32"),
        "mask": graph.tensor((1, 1, tokens, CONTEXT)),
        "kv_cache_k_0": graph.tensor(cache),
        "kv_cache_v_0": graph.tensor(cache),
    }
    width = 512 if layers else WORDS
    table = graph.constant(np.eye(WORDS, width, dtype=np.float32))
    flat = graph.apply("RESHAPE", [inputs["tokens"], graph.constant(np.int32([tokens]))], (tokens,), "int32")
    state = graph.apply("GATHER", [table, flat], (tokens, width))
    # The GPU makes no buffer for an input that nothing reads.
    zeros = np.zeros((CONTEXT, width), np.float32)
    mask = graph.apply(
        "RESHAPE", [inputs["mask"], graph.constant(np.int32([tokens, CONTEXT]))], (tokens, CONTEXT)
    )
    for name, operands in {
        "GATHER": [graph.constant(zeros), inputs["input_pos"]],
        "FULLY_CONNECTED": [mask, graph.constant(zeros.T), -1],
    }.items():
        state = graph.apply("ADD", [state, graph.apply(name, operands, (tokens, width))], (tokens, width))
    for weights in [graph.constant(np.eye(width, dtype=np.float32))] * layers:
        state = graph.apply("FULLY_CONNECTED", [state, weights, -1], (tokens, width))

    def projected(weights, shape):
        rows = graph.apply("FULLY_CONNECTED", [state, graph.constant(weights), -1], (tokens, len(weights)))
        return graph.apply("RESHAPE", [rows, graph.constant(np.int32(shape))], shape)

    # The cache takes in the state, so that a prefill has work that cannot be left out.
    update = projected(np.zeros((CONTEXT * 4 // tokens, width), np.float32), cache)
    outputs = {name: graph.apply("ADD", [inputs[name], update], cache) for name in inputs if "cache" in name}
    if key == "decode":
        following = 100 * np.roll(np.eye(WORDS, width, dtype=np.float32), 1, axis=0)
        outputs["logits"] = projected(following, (1, 1, WORDS))
    graph.sign(key, inputs, outputs)


def counting_model(path, layers=0):
    """`layers` add nothing but work to each token."""
    model = schema.ModelT()
    model.version, model.buffers = 3, [schema.BufferT()]
    model.subgraphs, model.operatorCodes, model.signatureDefs = [], [], []
    _add_signature(model, "decode", 1, layers)
    _add_signature(model, f"prefill_{PREFILL}", PREFILL, layers)
    packer = flatbuffers.Builder()
    packer.Finish(model.Pack(packer), b"TFL3")
    graph, tokenizer, metadata = (path.with_suffix(suffix) for suffix in (".tflite", ".json", ".pb"))
    graph.write_bytes(packer.Output())

    vocabulary = {f"w{number}": number for number in range(WORDS)}
    words = {"type": "WordLevel", "vocab": vocabulary, "unk_token": "w0"}
    tokenizer.write_text(json.dumps({"model": words, "pre_tokenizer": {"type": "Whitespace"}}))
    facts = llm_metadata_pb2.LlmMetadata(max_num_tokens=CONTEXT)
    facts.start_token.token_ids.ids.append(1)
    facts.stop_tokens.add().token_ids.ids.append(STOP_TOKEN)
    facts.llm_model_type.generic_model.SetInParent()
    metadata.write_bytes(facts.SerializeToString())

    builder = litertlm_builder.LitertLmFileBuilder()
    builder.add_llm_metadata(str(metadata)).add_hf_tokenizer(str(tokenizer))
    builder.add_tflite_model(str(graph), litertlm_builder.TfLiteModelType.PREFILL_DECODE)
    with path.open("wb") as file:
        builder.build(file)
    return path
