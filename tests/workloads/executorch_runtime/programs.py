"""Small .pte files, built without PyTorch. The tests of the real runtime show that they are well formed."""

import math

import flatbuffers

SHAPE = (1, 4, 4, 3)
_SIZES = {"Int8": 1, "Uint8": 1, "Int32": 4, "Uint32": 4, "Int64": 8}


def _built(builder, value):
    """A table is {field: value}, a number (type, value), and a vector of numbers (type, [values])."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, dict):
        inline = {
            at: each for at, each in value.items() if isinstance(each, tuple) and isinstance(each[1], int)
        }
        offsets = {at: _built(builder, each) for at, each in value.items() if at not in inline}
        builder.StartObject(max(value, default=0) + 1)
        for at, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(at, offset, 0)
        for at, (kind, number) in inline.items():
            getattr(builder, f"Prepend{kind}Slot")(at, number, 0)
        return builder.EndObject()
    kind, items = (
        value if isinstance(value, tuple) else ("UOffsetTRelative", [_built(builder, v) for v in value])
    )
    builder.StartVector(_SIZES.get(kind, 4), len(items), _SIZES.get(kind, 4))
    for item in reversed(items):
        getattr(builder, f"Prepend{kind}")(item)
    return builder.EndVector()


def _union(kind, table):
    return {0: ("Uint8", kind), 1: table}


def method(
    name="forward", factor=2, delegates=(), kernel=True, dynamic=False, dim_order=(0, 1, 2, 3), dtype=6
):
    """`x + (factor - 1) * x`, where that number is an argument too. The delegates have nothing to run."""
    size = 4 * math.prod(SHAPE)

    def tensor(offset):
        memory = {0: ("Uint32", 1), 1: ("Uint32", offset)}
        layout = {2: ("Int32", SHAPE), 3: ("Uint8", dim_order), 6: memory, 8: ("Int8", int(dynamic))}
        return _union(5, {0: ("Int8", dtype), **layout})

    steps = [_union(2, {0: ("Int32", at), 1: ("Int32", [0, 2])}) for at in range(len(delegates))]
    steps += [_union(1, {1: ("Int32", [0, 0, 1, 2, 2])})] * kernel
    return {
        0: name,
        2: [tensor(0), _union(2, {0: ("Int64", factor - 1)}), tensor(size)],
        3: ("Int32", [0, 1]),
        4: ("Int32", [2]),
        5: [{0: ("Int32", []), 1: ("Int32", []), 2: steps}],
        6: [{0: "aten::add", 1: "out"}],
        7: [{0: backend, 1: {}, 2: []} for backend in delegates],
        8: ("Int64", [0, 2 * size]),
    }


def save(path, *methods):
    builder = flatbuffers.Builder()
    no_weights = {4: [{}], 5: {1: ("Int64", [0])}}
    builder.Finish(_built(builder, {1: list(methods or [method()]), 3: [{0: ""}], **no_weights}), b"ET12")
    path.write_bytes(builder.Output())
    return path
