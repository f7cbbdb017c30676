"""Writes the tensor files that gnn-run's tests read, into the current folder."""

import numpy as np
from safetensors.numpy import save_file

x = np.array([[1, 2], [10, 20], [100, 200], [1000, 2000]], np.float32)
save_file({"x": x}, "x.safetensors")
save_file({"x": x, "labels": np.arange(4)}, "extra.safetensors")
arrays = {
    "x": x,
    "doubled": 2 * x,
    "thirds": x / 3,
    "huge": 100 * x,
    "integers": x.astype(np.int64),
    "short": x[:3],
    "flat": x.ravel(),
    "special": np.where(x == 1, np.nan, np.where(x == 20, np.inf, x)),
    "ones": np.ones(3),
    "transposed": np.zeros((128, 7), np.float16),
}
for name, array in arrays.items():
    np.save(f"{name}.npy", array)
