"""Android's NNAPI in logcat. It says where operations went only after `setprop debug.nn.vlog 1`."""

import re

from hilbench.results.records import Placement
from hilbench.workloads import placing
from hilbench.workloads.base import Outcome
from hilbench.workloads.logs.lines import first, lines_with
from hilbench.workloads.logs.reading import Reading

# `ResultCode` and `OperationCode` in NeuralNetworksTypes.h, each numbered from 0.
RESULTS = """NO_ERROR OUT_OF_MEMORY INCOMPLETE UNEXPECTED_NULL BAD_DATA OP_FAILED BAD_STATE UNMAPPABLE
OUTPUT_INSUFFICIENT_SIZE UNAVAILABLE_DEVICE MISSED_DEADLINE_TRANSIENT MISSED_DEADLINE_PERSISTENT
RESOURCE_EXHAUSTED_TRANSIENT RESOURCE_EXHAUSTED_PERSISTENT DEAD_OBJECT"""
OPERATIONS = """ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE
EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D
LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU1 RELU6 RESHAPE
RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH BATCH_TO_SPACE_ND DIV MEAN PAD SPACE_TO_BATCH_ND SQUEEZE
STRIDED_SLICE SUB TRANSPOSE ABS ARGMAX ARGMIN AXIS_ALIGNED_BBOX_TRANSFORM BIDIRECTIONAL_SEQUENCE_LSTM
BIDIRECTIONAL_SEQUENCE_RNN BOX_WITH_NMS_LIMIT CAST CHANNEL_SHUFFLE DETECTION_POSTPROCESSING EQUAL EXP
EXPAND_DIMS GATHER GENERATE_PROPOSALS GREATER GREATER_EQUAL GROUPED_CONV_2D HEATMAP_MAX_KEYPOINT
INSTANCE_NORMALIZATION LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOG_SOFTMAX MAXIMUM MINIMUM NEG
NOT_EQUAL PAD_V2 POW PRELU QUANTIZE QUANTIZED_16BIT_LSTM RANDOM_MULTINOMIAL REDUCE_ALL REDUCE_ANY REDUCE_MAX
REDUCE_MIN REDUCE_PROD REDUCE_SUM ROI_ALIGN ROI_POOLING RSQRT SELECT SIN SLICE SPLIT SQRT TILE TOPK_V2
TRANSPOSE_CONV_2D UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN RESIZE_NEAREST_NEIGHBOR
QUANTIZED_LSTM IF WHILE ELU HARD_SWISH FILL RANK BATCH_MATMUL PACK MIRROR_PAD REVERSE"""

_ASSIGNED = re.compile(r"findBestDeviceForEachOperation\((\w+)(?::\d+)?\) ?= ?\d+ ?\(([^)\n]+)\)")
_ONE_DEVICE = re.compile(r"(?:only one best device: ?\d+ ?= ?|SIMPLE for )(\S+)\n")
_ALL_ON_CPU = r"CompilationBuilder::finish with CPU fallback|cpuFallbackFull"
_ERROR = re.compile(r"NN API returned error \(?(\w+)\)?(?: at line \d+)?( while [^.\n]+)?")


def read(text: str) -> list[Reading]:
    found, cause = placement(text), failure(text)
    if found == Placement() and not cause:
        return []
    return [Reading(None, Outcome(placement=found, failure=cause, unmeasured="NNAPI's log has no timings"))]


def placement(text: str) -> Placement:
    devices = list(dict.fromkeys(re.findall(r"Found interface ([\w.-]+)", text)))
    assigned = [(device, _named(operation, OPERATIONS)) for operation, device in _ASSIGNED.findall(text)]
    if redone := lines_with(_ALL_ON_CPU, text):
        return placing.fell_back("NNAPI", *redone, accelerators=devices)
    whole = _ONE_DEVICE.findall(text + "\n")
    if not (assigned or whole):
        return Placement(accelerators=devices)
    evidence = lines_with(r"only one best device|SIMPLE for|cpuFallbackPartial", text)
    if assigned:
        found = placing.listed("NNAPI", assigned, accelerators=devices, evidence=evidence)
    else:
        fallback = placing.counted("NNAPI", dict.fromkeys(whole, 1)).fallback
        found = Placement(fallback=fallback, delegate="NNAPI", accelerators=devices, evidence=evidence)
    if found.fallback == "none" and not first(r"partitionTheWork|SIMPLE for|COMPOUND", text):
        # The list of assignments is cut off, and the rest may have gone to the CPU.
        return found.model_copy(update={"fallback": "unknown", "delegated_share": None})
    if "cpuFallbackPartial" in text:
        return placing.combined(found, Placement(fallback="partial"))
    if found.fallback == "full":
        refused = re.findall(r"Device \S+ can't do operation (\w+)", text)
        return placing.combined(found, Placement(unsupported=[_named(op, OPERATIONS) for op in refused]))
    return found


def failure(text: str) -> str | None:
    if error := _ERROR.search(text):
        name = _named(error[1], RESULTS)
        return f"NNAPI returned {'ANEURALNETWORKS_' * (name != error[1])}{name}{error[2] or ''}."
    # Where NNAPI chose the devices itself, it redoes a failed execution on the CPU.
    if first(r"\*\*Execution failed\*\*", text) and "cpuFallback" not in text:
        return "An NNAPI driver failed to execute the model."
    return None


def _named(code: str, names: str) -> str:
    return {str(number): name for number, name in enumerate(names.split())}.get(code, code)
