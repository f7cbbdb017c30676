"""tensors.py FILE NAME=JSON...: saves matrices as safetensors, with the standard library alone."""

import json
import math
import struct
import sys
from pathlib import Path


def pack(value, element):
    """Rounds to f32, and from there to `element`, as a kernel does."""
    try:
        if element == "f16":
            return struct.pack("<e", rounded(value, "f32"))
        single = struct.pack("<f", value)
    except OverflowError:
        return pack(math.copysign(math.inf, value), element)
    if element == "f32":
        return single
    bits = int.from_bytes(single, "little")
    return struct.pack("<H", (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)


def unpack(data, element):
    if element == "bf16":
        return unpack(b"".join(b"\0\0" + data[i : i + 2] for i in range(0, len(data), 2)), "f32")
    return [value for (value,) in struct.iter_unpack("<e" if element == "f16" else "<f", data)]


def rounded(value, element):
    return unpack(pack(value, element), element)[0]


def save(path, tensors):
    """`tensors` maps each name to an element type, a shape and packed values."""
    header, data = {}, b""
    for name, (element, shape, values) in tensors.items():
        offsets = [len(data), len(data) + len(values)]
        header[name] = {"dtype": element.upper(), "shape": shape, "data_offsets": offsets}
        data += values
    text = json.dumps(header).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + data)


def load(path, name):
    """A tensor's values, flattened."""
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    entry = json.loads(data[8:start])[name]
    begin, end = entry["data_offsets"]
    return unpack(data[start + begin : start + end], entry["dtype"].lower())


if __name__ == "__main__":
    matrices = {}
    for argument in sys.argv[2:]:
        name, text = argument.split("=")
        rows = json.loads(text)
        values = b"".join(pack(value, "f32") for row in rows for value in row)
        matrices[name] = ("f32", [len(rows), len(rows[0])], values)
    save(sys.argv[1], matrices)
