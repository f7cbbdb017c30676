"""Multiplies a matrix by features in gnn-run, with both saved in every way; exits on a mismatch."""

import subprocess
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import scipy.io
import scipy.sparse
from safetensors.numpy import load_file, save_file

Path("spmm.mlir").write_text("""
func.func @spmm(%graph: !gnn.graph, %x: tensor<?x3xf32> {gnn.name = "x"},
                %w: tensor<?xf32> {gnn.name = "edge_weight"})
    -> (tensor<?x3xf32> {gnn.name = "y"}) {
  %y = gnn.aggregate sum %graph (%xj = source %x : tensor<?x3xf32>,
                                 %wji = edge %w : tensor<?xf32>) -> tensor<?x3xf32> {
    %message = arith.mulf %wji, %xj : f32
    gnn.yield %message
  }
  return %y : tensor<?x3xf32>
}
""")


def run(graph, *inputs, output="y.npy"):
    flags = [f"--inputs={given}" for given in inputs]
    command = ["gnn-run", "spmm.mlir", "--device=cpu", "--graph", graph, "--output", output]
    subprocess.run([*command, *flags], check=True, capture_output=True, text=True)
    return np.load(output) if output.endswith(".npy") else load_file(output)["y"]


def expect(found, wanted):
    np.testing.assert_array_equal(found, wanted.astype(np.float32), strict=True)


# Small integers keep every sum exact.
rng = np.random.default_rng(0)
dense = rng.integers(-4, 5, (9, 13)) * (rng.random((9, 13)) < 0.4)
x = rng.integers(-9, 10, (13, 3))
np.save("x.npy", x.astype(np.float32))

for layout in ("csr", "csc", "coo"):
    for compressed, dtype in ((True, np.int8), (False, np.float64), (True, np.bool_)):
        matrix = scipy.sparse.coo_array(dense.astype(dtype)).asformat(layout)
        scipy.sparse.save_npz("g.npz", matrix, compressed)
        expect(run("g.npz", "x=x.npy"), dense.astype(dtype) @ x)

matrix = scipy.sparse.csr_array(dense)
matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
# Laid out as an archive past 2 GiB is, with every size and position in a zip64 field.
for compressed in (False, True):
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 0):
        scipy.sparse.save_npz("huge.npz", matrix, compressed)
    expect(run("huge.npz", "x=x.npy"), dense @ x)

with mock.patch.object(zipfile, "ZIP_FILECOUNT_LIMIT", 0):
    scipy.sparse.save_npz("g.npz", matrix)
assert b"PK\x06\x06" in Path("g.npz").read_bytes(), "the archive should be zip64"
expect(run("g.npz", "x=x.npy"), dense @ x)

square = rng.integers(-4, 5, (13, 13)) * (rng.random((13, 13)) < 0.3)
for values in (dense, dense / 4, square + square.T, square - square.T):
    for stored in (values, scipy.sparse.coo_array(values)):
        scipy.io.mmwrite("g.mtx", stored)
        expect(run("g.mtx", "x=x.npy"), values @ x)

# Edge tensors are in the order in which SciPy lists a file's entries.
scipy.io.mmwrite("g.mtx", scipy.sparse.coo_array(square + square.T), symmetry="symmetric")
matrix = scipy.io.mmread("g.mtx")
matrix.data = np.arange(matrix.nnz, dtype=np.float32)
np.save("w.npy", matrix.data)
expect(run("g.mtx", "x=x.npy", "edge_weight=w.npy"), matrix @ x)

for dtype in ("<f2", ">f4", ">f8"):
    for order in "CF":
        np.save("x.npy", x.astype(dtype, order=order))
        expect(run("g.npz", "x=x.npy"), dense @ x)

for version in ((2, 0), (3, 0)):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, x.astype(np.float32), version)
    expect(run("g.npz", "x=x.npy"), dense @ x)

for dtype in (np.float16, np.float32, np.float64):
    save_file({"x": x.astype(dtype), "mask": x > 0}, "in.safetensors", metadata={"note": "é"})
    expect(run("g.npz", "in.safetensors", output="y.safetensors"), dense @ x)
