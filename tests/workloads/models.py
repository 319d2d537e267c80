"""One small classifier in each format, with the same weights, so that any can be another's reference."""

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from onnx import TensorProto, helper, numpy_helper

FEATURES, HIDDEN, CLASSES = 64, 128, 10

_random = np.random.default_rng(0)
W1 = _random.normal(0, 0.2, (HIDDEN, FEATURES)).astype(np.float32)
W2 = _random.normal(0, 0.2, (CLASSES, HIDDEN)).astype(np.float32)
EXAMPLES = _random.uniform(-1, 1, (40, 1, FEATURES)).astype(np.float32)


def scores(inputs):
    return np.maximum(inputs @ W1.T, 0) @ W2.T


def save_onnx(path, nodes, shape, weights=(), dtype=TensorProto.FLOAT):
    graph = helper.make_graph(
        nodes,
        path.stem,
        [helper.make_tensor_value_info("x", dtype, shape)],
        [helper.make_tensor_value_info("y", dtype, None)],
        [numpy_helper.from_array(values, name) for name, values in dict(weights).items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def onnx_classifier(path, second=W2):
    nodes = [
        helper.make_node("MatMul", ["x", "w1"], ["a"], name="first"),
        helper.make_node("Relu", ["a"], ["b"], name="relu"),
        helper.make_node("MatMul", ["b", "w2"], ["y"], name="second"),
    ]
    return save_onnx(path, nodes, ["batch", FEATURES], {"w1": W1.T, "w2": second.T})


def onnx_doubler(path, shape, dtype=TensorProto.FLOAT):
    two = np.array(2, helper.tensor_dtype_to_np_dtype(dtype))
    return save_onnx(path, [helper.make_node("Mul", ["x", "two"], ["y"])], shape, {"two": two}, dtype)


def _tflite(path, tensors, operators, signature=None):
    """`tensors` are (name, shape or values, type, scale); the first is the input and the last the output."""
    model, graph = schema.ModelT(), schema.SubGraphT()
    model.version, model.subgraphs, model.buffers, model.operatorCodes = 3, [graph], [schema.BufferT()], []
    graph.tensors, graph.operators, graph.inputs, graph.outputs = [], [], [0], [len(tensors) - 1]
    for name, content, kind, scale in tensors:
        tensor = schema.TensorT()
        tensor.name, tensor.type, tensor.shape = name, kind, list(getattr(content, "shape", content))
        if isinstance(content, np.ndarray):
            model.buffers.append(schema.BufferT())
            model.buffers[-1].data = np.frombuffer(content.tobytes(), np.uint8)
            tensor.buffer = len(model.buffers) - 1
        else:
            tensor.shapeSignature = signature
        if scale:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = [scale], [0]
        graph.tensors.append(tensor)
    for name, inputs, output in operators:
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = code.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, name)
        operator.opcodeIndex, operator.inputs, operator.outputs = len(model.operatorCodes), inputs, [output]
        model.operatorCodes.append(code)
        graph.operators.append(operator)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


def tflite_classifier(path, quantised=False):
    kind = schema.TensorType.INT8 if quantised else schema.TensorType.FLOAT32

    def scale(values):
        return float(np.abs(values).max()) / 127 if quantised else None

    def weights(name, values):
        stored = np.rint(values / scale(values)).astype(np.int8) if quantised else values
        return name, stored, kind, scale(values)

    hidden = scale(EXAMPLES @ W1.T)
    tensors = [
        ("x:0", (1, FEATURES), kind, scale(EXAMPLES)),
        weights("w1", W1),
        weights("w2", W2),
        ("first", (1, HIDDEN), kind, hidden),
        ("relu", (1, HIDDEN), kind, hidden),
        ("second", (1, CLASSES), kind, scale(scores(EXAMPLES))),
    ]
    operators = [("FULLY_CONNECTED", [0, 1, -1], 3), ("RELU", [3], 4), ("FULLY_CONNECTED", [4, 2, -1], 5)]
    return _tflite(path, tensors, operators)


def tflite_doubler(path, signature=None):
    tensors = [(name, (1, 4, 4, 3), schema.TensorType.FLOAT32, None) for name in ("x:0", "y")]
    return _tflite(path, tensors, [("ADD", [0, 0], 1)], signature)


def ncnn_classifier(path, relu_on_cpu=False):
    path.write_text(
        "7767517\n4 4\n"
        f"Input x 0 1 x 0={FEATURES}\n"
        f"InnerProduct first 1 1 x a 0={HIDDEN} 2={W1.size}\n"
        f"ReLU relu 1 1 a b{' 31=16' * relu_on_cpu}\n"
        f"InnerProduct second 1 1 b y 0={CLASSES} 2={W2.size}\n"
    )
    float32_tag = bytes(4)
    path.with_suffix(".bin").write_bytes(float32_tag + W1.tobytes() + float32_tag + W2.tobytes())
    return path
