"""The classes of operator that costs are stated for, and which operator of which format is in each."""

from typing import Literal

# A profile states an efficiency for each of these.
CostedKind = Literal[
    "conv",
    "pointwise",
    "depthwise",
    "gemm",
    "attention",
    "recurrent",
    "pool",
    "reduce",
    "transcendental",
    "elementwise",
    "norm",
    "softmax",
    "copy",
    "transpose",
    "resize",
    "gather",
    "custom",
]
Kind = Literal["input", "view", "activation", CostedKind]

# These multiply and accumulate, and are what GPUs and NPUs are built for.
CONVOLUTIONS: tuple[Kind, ...] = ("conv", "pointwise", "depthwise")
HEAVY: tuple[Kind, ...] = (*CONVOLUTIONS, "gemm", "attention")

# Names from ONNX, TFLite and ncnn, in lower case and without underscores.
_OPERATORS: dict[Kind, str] = {
    "view": "reshape flatten squeeze unsqueeze expanddims identity dropout noop",
    "conv": """conv conv1d conv2d conv3d convolution convolution1d convinteger qlinearconv
        fusedconv convtranspose transposeconv conv3dtranspose deconv deconvolution
        convolution2dtransposebias""",
    "pointwise": "pointwise",
    "depthwise": """depthwise depthwiseconv2d convolutiondepthwise convolutiondepthwise1d
        deconvolutiondepthwise""",
    "gemm": """gemm dense linear matmul batchmatmul fullyconnected innerproduct matmulinteger qlinearmatmul
        fusedgemm fusedmatmul qgemm dynamicquantizematmul matmulintegertofloat matmulnbits""",
    "attention": "attention multiheadattention",
    "recurrent": """recurrent lstm gru rnn unidirectionalsequencelstm bidirectionalsequencelstm
        unidirectionalsequencernn bidirectionalsequencernn""",
    "pool": "pool pooling maxpool averagepool avgpool lppool maxpool2d averagepool2d l2pool2d qlinearaveragepool",
    "reduce": """reduce globalpool globalaveragepool globalmaxpool reduction mean sum reducemean reducesum
        reducemax reducemin reduceprod reducel1 reducel2 reducesumsquare reduceany reduceall argmax argmin
        qlinearglobalaveragepool""",
    "activation": """activation relu relu6 relun1to1 relu0to1 leakyrelu prelu clip hardswish hardsigmoid
        threshold batchnorm batchnormalization scale bias abs absval neg floor ceil round sign square not
        logicalnot cast quantize dequantize requantize quantizelinear dequantizelinear qlinearleakyrelu""",
    "transcendental": """transcendental sigmoid logistic tanh swish silu gelu mish elu selu celu softplus erf
        exp log sqrt rsqrt reciprocal sin cos pow power unaryop qlinearsigmoid biasgelu fastgelu quickgelu""",
    "elementwise": """elementwise add addn sub mul div mod floordiv floormod max min maximum minimum binaryop
        eltwise squareddifference where select selectv2 equal notequal less lessequal lessorequal greater
        greaterequal greaterorequal and or xor logicaland logicalor qlinearadd qlinearmul""",
    "norm": """norm layernorm layernormalization instancenorm instancenormalization groupnorm
        groupnormalization rmsnorm rmsnormalization lrn localresponsenormalization normalize l2normalization
        lpnormalization dynamicquantizelinear simplifiedlayernormalization skiplayernormalization
        skipsimplifiedlayernormalization""",
    "softmax": "softmax logsoftmax qlinearsoftmax",
    "copy": """copy concat concatenation split splitv slice stridedslice crop pad padv2 padding mirrorpad tile
        expand broadcastto pack unpack shufflechannel qlinearconcat""",
    "transpose": """transpose permute depthtospace spacetodepth pixelshuffle reorg spacetobatchnd
        batchtospacend""",
    "resize": "resize upsample interp resizebilinear resizenearestneighbor",
    "gather": """gather gathernd gatherelements scatternd scatterelements embed embedding embeddinglookup
        gridsample onehot topk topkv2 cumsum embedlayernormalization""",
}
_KIND_OF = {name: kind for kind, names in _OPERATORS.items() for name in names.split()}


def plain_name(op: str) -> str:
    return op.lower().replace("_", "").replace("-", "")


def kind_of(op: str) -> Kind:
    return _KIND_OF.get(plain_name(op), "custom")
