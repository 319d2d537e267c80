"""The embedding tables of an ONNX model."""

from pathlib import Path

import onnx

from hilbench.formats.graph.lookups import rows_by_input
from hilbench.formats.onnx.graph import MAX_BYTES
from hilbench.inputs.text import read_bytes

_COPYING = {"Cast", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Expand"}
# The positions of the ids and of the table among an operator's inputs.
_LOOKUPS = {
    "Gather": (1, 0),
    "GatherBlockQuantized": (1, 0),
    "EmbedLayerNormalization": (0, 2),
    "QEmbedLayerNormalization": (0, 2),
}


def vocabularies(path: Path) -> dict[str, int]:
    graph = onnx.load_model_from_string(read_bytes(path, MAX_BYTES)).graph
    rows = {tensor.name: tensor.dims[0] for tensor in graph.initializer if len(tensor.dims) == 2}
    copies, lookups = {}, []
    for node in graph.node:
        if node.op_type in ("DequantizeLinear", "Cast") and node.input[0] in rows:
            rows[node.output[0]] = rows[node.input[0]]
        elif node.op_type in _COPYING:
            copies[node.output[0]] = node.input[0]
        elif node.op_type in _LOOKUPS and _is_by_row(node):
            ids, table = (node.input[position] for position in _LOOKUPS[node.op_type])
            if table in rows:
                lookups.append((ids, rows[table]))
    return rows_by_input([item.name for item in graph.input], lookups, copies)


def _is_by_row(node: onnx.NodeProto) -> bool:
    return not any(item.i for item in node.attribute if item.name in ("axis", "gather_axis"))
