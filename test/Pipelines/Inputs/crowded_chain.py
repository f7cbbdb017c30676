"""crowded_chain.py INPUTS FOLDER: compiles a model in which ptxas overwrites the stack pointer."""

import os
import struct
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, sys.argv[1])
import random_chain

MOV, FMUL, FADD, FFMA = 0x202, 0x220, 0x221, 0x223


def writes_r1(cubin):
    """Whether one of the commonest instructions does."""
    data = cubin.read_bytes()
    table, count = struct.unpack_from("<40xQ12xH", data)
    sections = [struct.unpack_from("<8xQ8xQQ", data, table + 64 * i) for i in range(count)]
    code = b"".join(data[start : start + size] for flags, start, size in sections if flags & 4)
    return any(
        opcode & 0xFFF in (MOV, FMUL, FADD, FFMA) and target == 1
        for opcode, target in struct.iter_unpack("<HB13x", code)
    )


folder = Path(sys.argv[2])
cache, cubin = folder / "cache", folder / "kernels.cubin"
_, model, graph, *_ = random_chain.draw(400059, "sm_90a", 1).save(folder / "model", ["gnn-run"])
command = ["gnn-run", model, graph, "--arch=sm_90a", f"--emit-cubin={cubin}"]
subprocess.run(command, env=os.environ | {"GNNC_CACHE_DIR": str(cache)}, check=True)
assert not writes_r1(cubin)
if b"release 13.0" in cubin.read_bytes():
    assert any(map(writes_r1, cache.glob("*/kernels.cubin"))), "this seed no longer shows the fault"
