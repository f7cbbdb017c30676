"""finite_differences.py FILE: checks the gradients of its models, and of each formula op."""

import re
import sys
from pathlib import Path

import numpy as np
from interpret import interpret, tangled_edges, transform, write_graph

STEP = 2**-10
UNARY = "absf exp exp2 expm1 tanh erf sin cos tan atan sinh cosh asinh floor ceil"
POSITIVE = "log log2 log1p sqrt rsqrt"
BINARY = "addf subf mulf maximumf minimumf maxnumf minnumf"


def formula_model():
    """`a` and `b` have either sign, and `p` is positive. Each op has its own inputs and result."""
    steps = [f"math.{op} %a" for op in UNARY.split()] + [f"math.{op} %p" for op in POSITIVE.split()]
    steps += [f"arith.{op} %a, %b" for op in BINARY.split()]
    steps += ["arith.negf %a", "arith.divf %a, %p", "math.powf %p, %a", "math.copysign %a, %b"]
    steps += ["math.fma %a, %b, %p", "arith.maximumf %a, %zero", "arith.minimumf %zero, %a"]
    steps += ["math.atan2 %a, %p", "math.atan2 %p, %a"]
    steps = [f"%y = {step} : f32" for step in steps] + ["%y = gnn.round %a"]
    # These are defined only below 1 or above it, and are steep near there.
    steps += [f"%t = math.sin %a : f32 %y = math.{op} %t : f32" for op in ("asin", "acos", "atanh")]
    steps += ["%t = math.exp %p : f32 %y = math.acosh %t : f32"]
    steps += [
        f"""%c = arith.cmpf olt, %a, %b : f32
            %d = arith.cmpf ogt, %a, %zero : f32
            %e = arith.{logic} %c, %d : i1
            %y = arith.select %e, %a, %p : f32"""
        for logic in ("andi", "ori", "xori")
    ]
    for step in steps:
        yield f"""func.func @step(%g: !gnn.graph, %as: !x, %bs: !x, %ps: !s) -> !x {{
            %ys = gnn.map (%a = %as : !x, %b = %bs : !x, %p = %ps : !s) -> !x {{
              %zero = arith.constant 0.0 : f32
              {step}
              gnn.yield %y
            }}
            return %ys : !x
          }}"""


def make_inputs(differentiated):
    """Random arguments, on a rectangular graph if the model allows one."""
    arguments = re.findall(
        r'%\w+: tensor<(\S+)xf32> {gnn.name = "(.+?)"(?:, gnn.rows = "(\w+)")?', differentiated
    )
    is_square = "self_loops" in differentiated or any("?" in s and not r for s, _, r in arguments)
    rows = {"sources": 6, "destinations": 6 if is_square else 5, "": 6}
    edges = tangled_edges(rows["sources"], rows["destinations"])
    write_graph(rows["sources"], rows["destinations"], edges)
    rows["edges"] = len(edges)
    random = np.random.default_rng(1)
    inputs = {}
    for shape, name, counted in arguments:
        sizes = [rows[counted] if size == "?" else int(size) for size in shape.split("x")]
        inputs[name] = random.uniform(*((0.5, 1.5) if shape == "?" else (-1, 1)), sizes)
    return inputs


def check(model):
    both = transform(model, "--gnn-differentiate")
    arguments = make_inputs(both)
    upstream = {name: array for name, array in arguments.items() if name.endswith(".grad")}
    inputs = {name: array for name, array in arguments.items() if name not in upstream}
    found = interpret(both, arguments)
    for name, wanted in interpret(model, inputs).items():
        np.testing.assert_allclose(found[name], wanted, atol=2e-6 * np.abs(wanted).max())

    def loss(name, step):
        results = interpret(model, inputs | {name: inputs[name] + step})
        return sum((array * upstream[f"{key}.grad"]).sum() for key, array in results.items())

    gradients = {name: found[f"{name}.grad"] for name in inputs if name != "seed"}
    for name, gradient in gradients.items():
        direction = np.random.default_rng(2).uniform(-1, 1, gradient.shape)
        wanted = (loss(name, STEP * direction) - loss(name, -STEP * direction)) / (2 * STEP)
        slope = (gradient * direction).sum()
        # The differences carry the rounding of float32 results, divided by the step.
        assert abs(slope - wanted) < 1e-3 * (1 + np.linalg.norm(gradient)), (name, slope, wanted)

    if "@step" not in model:
        saved = interpret(transform(model, "--gnn-differentiate=stage=forward"), inputs)
        staged = interpret(
            transform(model, "--gnn-differentiate=stage=backward"), arguments | saved
        )
        for name, gradient in gradients.items():
            np.testing.assert_allclose(staged[f"{name}.grad"], gradient, rtol=1e-5, atol=1e-6)


aliases, *models = re.split(r"(?=^func\.func)", Path(sys.argv[1]).read_text(), flags=re.MULTILINE)
for text in [*models, *formula_model()]:
    try:
        check(aliases + text)
    except Exception:
        print(text, file=sys.stderr)
        raise
