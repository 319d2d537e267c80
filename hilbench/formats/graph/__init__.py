"""A network as the cost model sees it: sizes and dependencies, no weights."""

from dataclasses import dataclass
from functools import cached_property

from hilbench.formats.graph.kinds import CONVOLUTIONS, Kind, kind_of, plain_name
from hilbench.vocabulary import Precision

_SYNONYMS = {("elementwise", "sum"): "add", ("activation", "batchnormalization"): "batchnorm"}


@dataclass(frozen=True)
class GraphLayer:
    """`sources` are the indices of the earlier layers whose outputs this one reads.

    Each output value is a sum over `depth` channels times `kernel` positions. A layer takes `steps`
    dependent steps, which is more than one only where it is recurrent. `fused` names the layers folded
    into this one, and `tensors` what they all write.

    Where the file settles them for this layer, `stored_bytes` is what it reads of weights or of a KV cache, and
    `precision` what it computes in, whatever the rest of the network does.
    """

    name: str
    op: str
    kind: Kind
    sources: tuple[int, ...]
    flops: float
    input_elements: int
    output_elements: int
    weight_elements: int = 0
    channels: int = 1
    depth: int = 1
    kernel: int = 1
    stride: int = 1
    steps: int = 1
    batch: int = 1
    dynamic: bool = False
    fused: tuple[str, ...] = ()
    tensors: tuple[str, ...] = ()
    stored_bytes: float | None = None
    precision: Precision | None = None
    single_token: bool = False  # a decoder's product or attention for one token
    # How many values lie together: the input's last axis, or what a transposition keeps whole.
    contiguous: int = 1

    @property
    def kernel_name(self) -> str:
        """Layers of one name run the same code in a runtime, whichever operator the file has chosen for them."""
        op = plain_name(self.op)
        if self.kind in CONVOLUTIONS:
            return "deconv" if "transpose" in op or "deconv" in op else self.kind
        if self.kind == "gemm" and self.stored_bytes is not None:
            return "decoder-dense"
        if self.kind == "gemm":
            return "dense" if self.weight_elements else "matmul"
        name = _SYNONYMS.get((self.kind, op), op)
        return f"{name}-constant" if self.kind == "activation" and kind_of(op) == "elementwise" else name


@dataclass(frozen=True)
class Graph:
    """Layers in an order in which they can run. The network's inputs are layers of the kind `input`.

    `precision` is set where the file itself settles it, as a quantised one does. `runtime_fuses` is
    whether the format's runtime fuses operators when it loads a file. A quantised file with
    `float_activations` converts them for each product. `runtime` is the one that the file was made for,
    and `runtime_version` that of a case which ran it.
    """

    name: str
    layers: tuple[GraphLayer, ...]
    outputs: tuple[int, ...]
    precision: str | None = None
    runtime_fuses: bool = True
    float_activations: bool = False
    sparse: bool = False
    runtime: str | None = None
    runtime_version: str | None = None

    @property
    def flops(self) -> float:
        return sum(layer.flops for layer in self.layers)

    @property
    def weight_elements(self) -> int:
        return sum(layer.weight_elements for layer in self.layers)

    @property
    def custom_ops(self) -> list[str]:
        return sorted({layer.op for layer in self.layers if layer.kind == "custom"})

    @cached_property
    def is_chain(self) -> bool:
        return self.outputs == (len(self.layers) - 1,) and all(
            layer.sources == (index - 1,) for index, layer in enumerate(self.layers) if index
        )
