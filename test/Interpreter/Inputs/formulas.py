"""Compares a gnn.map of each arith and math op with NumPy; exits on a mismatch."""

import math
import operator
import subprocess
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

np.seterr(all="ignore")
values = np.array([-np.inf, -2.5, -1, -0.0, 0, 0.375, 1, 3, np.inf, np.nan])
# `a` has a value per row and `b` one per feature, so that every pair of values meets.
a, b = values[:, None], values[None, :]

unary = {"arith.negf": -a, "math.absf": abs(a), "math.rsqrt": 1 / np.sqrt(a)}
unary["math.erf"] = np.vectorize(math.erf)(a)
exponentials = [np.exp, np.exp2, np.expm1, np.log, np.log2, np.log1p, np.sqrt]
waves = [np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh]
inverses = [np.arcsin, np.arccos, np.arctan, np.arcsinh, np.arccosh, np.arctanh]
for function in [*exponentials, *waves, *inverses, np.floor, np.ceil]:
    unary[f"math.{function.__name__.replace('arc', 'a')}"] = function(a)
binary = {
    "arith.addf": a + b,
    "arith.subf": a - b,
    "arith.mulf": a * b,
    "arith.divf": a / b,
    "arith.maximumf": np.maximum(a, b),
    "arith.minimumf": np.minimum(a, b),
    "arith.maxnumf": np.fmax(a, b),
    "arith.minnumf": np.fmin(a, b),
    "math.powf": np.power(a, b),
    "math.atan2": np.arctan2(a, b),
    "math.copysign": np.copysign(a, b),
}
unordered = np.isnan(a) | np.isnan(b)
predicates = {"false": False, "true": True, "ord": ~unordered, "uno": unordered}
for name in ("eq", "ne", "lt", "le", "gt", "ge"):
    holds = getattr(operator, name)(a, b)
    predicates |= {f"o{name}": holds & ~unordered, f"u{name}": holds | unordered}
logic = {"andi": operator.and_, "ori": operator.or_, "xori": operator.xor}

ZERO = "%zero = arith.constant 0.0 : f32\n"
SELECT = "\n%one = arith.constant 1.0 : f32\n%y = arith.select %test, %one, %zero : f32"
SIGNS = "%p = arith.cmpf olt, %a, %zero : f32\n%q = arith.cmpf olt, %b, %zero : f32\n"
cases = [
    *((f"%y = {op} %a : f32", wanted) for op, wanted in unary.items()),
    *((f"%y = {op} %a, %b : f32", wanted) for op, wanted in binary.items()),
    ("%y = math.fma %a, %b, %b : f32", a * b + b),
    ("%y = arith.constant 2.5 : f32", 2.5),
    (f"{ZERO}%test = arith.constant true{SELECT}", 1),
    (f"{ZERO}%test = arith.constant false{SELECT}", 0),
    *(
        (f"{ZERO}%test = arith.cmpf {name}, %a, %b : f32{SELECT}", wanted)
        for name, wanted in predicates.items()
    ),
    *(
        (f"{ZERO}{SIGNS}%test = arith.{name} %p, %q : i1{SELECT}", function(a < 0, b < 0))
        for name, function in logic.items()
    ),
]

size = len(values)
rows, features, table = "tensor<?xf32>", f"tensor<{size}xf32>", f"tensor<?x{size}xf32>"
results = ", ".join(f'{table} {{gnn.name = "y{i}"}}' for i in range(len(cases)))
maps = "\n".join(
    f"%y{i} = gnn.map (%a = %rows : {rows}, %b = %features : {features}) -> {table} {{\n"
    f"{body}\ngnn.yield %y\n}}"
    for i, (body, _) in enumerate(cases)
)
model = f"""
func.func @formulas(%graph: !gnn.graph, %rows: {rows} {{gnn.name = "a"}},
                    %features: {features} {{gnn.name = "b"}}) -> ({results}) {{
  {maps}
  return {", ".join(f"%y{i}" for i in range(len(cases)))} : {", ".join([table] * len(cases))}
}}
"""
Path("g.mtx").write_text(f"%%MatrixMarket matrix coordinate pattern general\n{size} {size} 0\n")
save_file({"a": values, "b": values}, "in.safetensors")
flags = ["--device=cpu", "--graph=g.mtx", "--inputs=in.safetensors", "--output=out.safetensors"]
subprocess.run(["gnn-run", "-", *flags], input=model, text=True, check=True)

found = load_file("out.safetensors")
for i, (body, wanted) in enumerate(cases):
    wanted = np.broadcast_to(wanted, (size, size)).astype(np.float32)
    np.testing.assert_allclose(found[f"y{i}"], wanted, rtol=2**-23, err_msg=body)
