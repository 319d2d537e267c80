"""The sizes of an ONNX model's further inputs."""

import pytest

from hilbench.formats.onnx import read

onnx = pytest.importorskip("onnx")


@pytest.mark.parametrize("batch", [1, 3])
def test_a_named_size_is_the_same_in_every_input(tmp_path, batch):
    text = """<ir_version: 8, opset_import: ["" : 17]>
    net (float[batch, samples] audio, float[2, batch, 16] memory) => (float[2, batch, 16] next) {
        next = Relu(memory)
    }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "net.onnx")

    assert read(tmp_path / "net.onnx", (batch, 40)).layers[-1].flops == 2 * batch * 16
