"""Runs a written probe in its real runtime, with inputs and outputs in the builder's order of axes."""

import numpy as np

from hilbench.calibration.writers import write


def feeds(net):
    random = np.random.default_rng(1)
    return [
        random.integers(0, 5, tensor.shape) if tensor.holds_ids else random.uniform(-2, 2, tensor.shape)
        for tensor in net.inputs
    ]


def run(net, path, precision="fp32"):
    runner = {".onnx": _onnxruntime, ".tflite": _litert, ".param": _ncnn}[path.suffix]
    return [np.float32(values) for values in runner(net, write(net, path, precision), feeds(net))]


def _onnxruntime(net, path, values):
    import onnx
    import onnxruntime

    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Without VNNI, x86's faster kernel for int8 saturates.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    types = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(int64)": np.int64}
    inputs = zip(session.get_inputs(), values, strict=True)
    outputs = session.run(None, {each.name: value[None].astype(types[each.type]) for each, value in inputs})
    return [output[0] for output in outputs]


def _litert(net, path, values):
    """An image is known by its shape, so the tests' have three different sizes."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    for details, value in zip(interpreter.get_input_details(), values, strict=True):
        if tuple(details["shape"][1:]) != value.shape:
            value = value.transpose(1, 2, 0)
        scale, zero = details["quantization"]
        value = np.rint(value / scale) + zero if scale else value
        interpreter.set_tensor(details["index"], value[None].astype(details["dtype"]))
    interpreter.invoke()
    for details, tensor in zip(interpreter.get_output_details(), net.outputs, strict=True):
        value, (scale, zero) = interpreter.get_tensor(details["index"])[0], details["quantization"]
        value = (np.float32(value) - zero) * scale if scale else value
        yield value if value.shape == tensor.shape else value.transpose(2, 0, 1)


def _ncnn(net, path, values):
    import ncnn

    with ncnn.Net() as model:
        model.opt.num_threads = 1
        model.opt.use_fp16_storage = model.opt.use_fp16_packed = model.opt.use_bf16_storage = False
        assert model.load_param(str(path)) == 0
        assert model.load_model(str(path.with_suffix(".bin"))) == 0
        with model.create_extractor() as extractor:
            for tensor, value in zip(net.inputs, values, strict=True):
                value = value.astype(np.int32 if tensor.holds_ids else np.float32)
                extractor.input(tensor.name, ncnn.Mat(value).clone())
            for name in model.output_names():
                status, output = extractor.extract(name)
                assert status == 0
                yield np.array(output)
