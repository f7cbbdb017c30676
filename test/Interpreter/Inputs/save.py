"""save.py NAME=VALUES...: saves each Python expression as NAME.npy, in float64."""

import sys

import numpy as np

for argument in sys.argv[1:]:
    name, values = argument.split("=", 1)
    np.save(f"{name}.npy", np.array(eval(values, vars(np).copy()), dtype=np.float64))
