"""`hilbench example`."""

import pytest

from hilbench.examples import write_example
from hilbench.formats import load_decoder, load_graph


@pytest.mark.parametrize(
    ("name", "million_multiplications"),  # as the paper on MobileNetV2 gives them
    [("mobilenet.param", 300), ("mobilenet-int8.onnx", 300), ("mobilenet-wide.tflite", 585)],
)
def test_a_mobilenet_does_the_work_of_the_real_one(tmp_path, name, million_multiplications):
    write_example(tmp_path / name)

    assert load_graph(tmp_path / name).flops / 2e6 == pytest.approx(million_multiplications, rel=0.04)


def test_the_language_model_is_a_decoder(tmp_path):
    write_example(path := tmp_path / "chat.gguf")

    assert len(load_decoder(path).blocks) == 30
    assert path.stat().st_size == pytest.approx(134.5e6 * 18 / 32, rel=0.01)


def test_a_file_of_the_users_is_never_replaced(cli, tmp_path):
    assert [cli("example", "new/mobilenet.param").code for _ in range(2)] == [0, 0]
    (tmp_path / "mobilenet.bin").write_text("mine")
    refused = cli("example", "mobilenet.param")

    assert refused.code == 2 and "mobilenet.bin exists already" in refused.err
    assert sorted(each.name for each in tmp_path.iterdir()) == ["mobilenet.bin", "new"]
    assert "Did you mean 'mobilenet.onnx'?" in cli("example", "mobilnet.onnx").err
