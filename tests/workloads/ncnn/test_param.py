"""The shapes that hilbench works out from a .param file, against those that ncnn itself computes."""

import math

import ncnn
import numpy as np
import pytest

from hilbench.errors import InputError
from hilbench.formats import ncnn as param

# Each layer reads `a`, which is 20x12x3, and perhaps `b`, which is 10x7x2.
LAYERS = [
    'Reshape r 1 1 a y 6="*(0w,0h),0c"',
    'Reshape r 1 1 a y 6="-1,//(0h,4),2"',
    'Reshape r 1 1 a y 6="//(0w,2),2,0h,0c"',
    'Reshape r 2 1 a b y 6="1w,1c,-1"',
    'Interp r 1 1 a y 0=2 9="*(0w,4),+(0h,1)"',
    'Interp r 1 1 a y 0=1 9="floor(*(0w,0.35)),round(/(0h,8))"',
    'Interp r 1 1 a y 0=1 9="neg(//(-9,2))"',
    'Interp r 2 1 a b y 0=1 9="max(1w,1h),ceil(sqrt(1h))"',
    'Interp r 1 1 a y 0=1 9="lshift(0c,2),remainder(-7,0h)"',
    'Crop r 1 1 a y 19="0,0" 20="//(0h,2),0w" 21="1,2"',
    'Crop r 2 1 a b y 19="1" 20="-(1w,1h)" 21="-1"',
]
PROBES = "ReLU whole 1 1 y all", "Crop column 1 1 all z -23309=1,0 -23310=1,1 -23311=1,-1"


def written(path, *layers):
    blobs = sum(int(layer.split()[3]) for layer in layers)
    path.write_text("\n".join(["7767517", f"{len(layers)} {blobs}", *layers, ""]))
    return path


def sizes(path, shape):
    """The values in `y`, and its width. A graph keeps no shapes, so the width shows in a layer that crops it to 1."""
    *_, whole, column = param.read(path, shape).layers
    return whole.output_elements, whole.output_elements // column.output_elements


def ncnn_shape(path):
    net = ncnn.Net()
    assert net.load_param(str(path)) == net.load_model(ncnn.DataReaderFromEmpty()) == 0
    with net.create_extractor() as extractor:
        extractor.input("a", ncnn.Mat(np.zeros((3, 12, 20), np.float32)).clone())
        extractor.input("b", ncnn.Mat(np.zeros((2, 7, 10), np.float32)).clone())
        return np.array(extractor.extract("y")[1]).shape


@pytest.mark.parametrize("layer", LAYERS)
def test_an_expression_gives_the_shape_that_ncnn_computes(tmp_path, layer):
    path = written(tmp_path / "m.param", "Input a 0 1 a", "Input b 0 1 b 0=10 1=7 2=2", layer, *PROBES)
    shape = ncnn_shape(path)

    assert sizes(path, (20, 12, 3)) == (math.prod(shape), shape[-1])


@pytest.mark.parametrize("expression", ["*(0w)", "//(0w,0)", "7w", "cube(0w)", "square(" * 40 + "0w", "nan"])
def test_a_wrong_expression_is_refused_by_its_line(tmp_path, expression):
    path = written(tmp_path / "m.param", "Input a 0 1 a", f'Reshape r 1 1 a y 6="{expression}"')

    with pytest.raises(InputError, match=r"m\.param:4: .*Reshape"):
        param.read(path, (20, 12, 3))


def test_every_input_without_a_size_takes_the_shape(tmp_path):
    inputs = "Input a 0 1 a", "Input b 0 1 b", "Input c 0 1 c 0=4 1=2 2=1"
    path = written(tmp_path / "m.param", *inputs, "Concat r 3 1 a b c y 0=0", *PROBES)

    assert sizes(path, (4, 2, 3)) == (7 * 2 * 4, 4)
