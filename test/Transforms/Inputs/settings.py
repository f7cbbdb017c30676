"""Models that have a dropout rate, a slope or a scale, as a constant or as an argument.

settings.py checks that both forms of each model get the same kernels and schedules.
"""

import itertools
import re
import subprocess
import sys

DENSE = """#gnn.profile<destinations = 400000, sources = 400000, edges = 25600000, max_degree = 64,
    window_columns = [1600000, 800000, 400000, 400000, 400000, 400000, 400000, 400000],
    clustered_columns = [1600000, 800000, 400000, 400000, 400000, 400000, 400000, 400000]>"""
TENSORS = {"x": "!x", "q": "!x", "k": "!x", "a": "!b", "s": "!heads", "d": "!heads", "seed": "!one"}

# Each layer has the settings that follow it.
LAYERS = {
    "gat": ("gnn.gat %g, %x att_src(%a : !b) att_dst(%a : !b)", ["negative_slope"]),
    "gat_dropout": (
        "gnn.gat %g, %x att_src(%a : !b) att_dst(%a : !b)",
        ["negative_slope", "dropout"],
    ),
    "gatv2": ("gnn.gatv2 %g, %x att(%a : !b)", ["negative_slope", "dropout"]),
    "transformer": ("gnn.transformer %g, %x query(%q : !x) key(%k : !x)", ["dropout"]),
}

DROP = """%zero = arith.constant 0.0 : f32 %one = arith.constant 1.0 : f32
    %draw = gnn.random %e stream 0 width 1 %drops = arith.cmpf olt, %draw, %dropout.e : f32
    %rest = arith.subf %one, %dropout.e : f32 %kept = arith.divf %one, %rest : f32
    %factor = arith.select %drops, %zero, %kept : f32 %message = arith.mulf %v, %factor : f32"""
# `[NAME]` is where a formula takes a setting, and `<NAME>` is where it would have the constant.
FORMULAS = {
    "dot": f"""%y, %t = gnn.aggregate softmax %g (%v = source %x : !x, %qi = destination %q : !x,
        %kj = source %k : !x, %e = parameter %seed : !one [scale] [dropout]) -> !x, !heads {{
      <scale> <dropout> {DROP}
      %product = arith.mulf %qi, %kj : f32 %dot = gnn.head_sum %product heads 2 x HALF
      %score = arith.mulf %dot, %scale.e : f32 gnn.yield %message, %score }}""",
    "additive": """%y, %t = gnn.aggregate softmax %g (%v = source %x : !x, %sj = source %s : !heads,
        %di = destination %d : !heads [negative_slope]) -> !x, !heads {
      <negative_slope> %zero = arith.constant 0.0 : f32 %sum = arith.addf %di, %sj : f32
      %rises = arith.cmpf ogt, %sum, %zero : f32 %leak = arith.mulf %sum, %negative_slope.e : f32
      %score = arith.select %rises, %sum, %leak : f32 gnn.yield %v, %score }""",
    "scaled_sum": """%y = gnn.aggregate sum %g (%v = source %x : !x [scale]) -> !x {
      <scale> %message = arith.mulf %v, %scale.e : f32 gnn.yield %message }""",
    "dropped_sum": f"""%y = gnn.aggregate sum %g
        (%v = source %x : !x, %e = parameter %seed : !one [dropout]) -> !x {{
      <dropout> {DROP} gnn.yield %message }}""",
    "restart": """%h = gnn.aggregate sum %g (%v = source %x : !x) -> !x { gnn.yield %v }
    %y = gnn.map (%spread = %h : !x, %own = %x : !x [alpha]) -> !x {
      <alpha> %one = arith.constant 1.0 : f32 %rest = arith.subf %one, %alpha.e : f32
      %kept = arith.mulf %spread, %rest : f32 %restart = arith.mulf %own, %alpha.e : f32
      %sum = arith.addf %kept, %restart : f32 gnn.yield %sum }""",
}


def settings_of(case):
    return LAYERS[case][1] if case in LAYERS else re.findall(r"\[(\w+)\]", FORMULAS[case])


def body_of(case, constants):
    if case in LAYERS:
        op, names = LAYERS[case]
        operands = [] if constants else [f"{name}(%{name} : !one)" for name in names]
        operands += ["seed(%seed : !one)"] * ("dropout" in names)
        given = "".join(f", {name} = {constants[name]:e} : f32" for name in names if constants)
        return f"%y = {op} {' '.join(operands)} {{heads = 2 : i32{given}}} : !x -> !x"
    text = FORMULAS[case]
    endpoint = "" if "gnn.map" in text else "parameter"
    for name in settings_of(case):
        operand = "" if constants else f", %{name}.e = {endpoint} %{name} : !one"
        constant = f"%{name}.e = arith.constant {constants[name]:e} : f32" if constants else ""
        text = text.replace(f"[{name}]", operand).replace(f"<{name}>", constant)
    return text


def model_of(case, element, constants=None, profile=None, width=32):
    """The model and its `wrt`. Without constants, its settings are arguments."""
    body = body_of(case, constants).replace("HALF", str(width // 2))
    types = {name: type_ for name, type_ in TENSORS.items() if re.search(rf"%{name}\b", body)}
    wrt = ",".join(name for name in types if name != "seed")
    if not constants:
        types |= dict.fromkeys(settings_of(case), "!one")
    arguments = "".join(f', %{name}: {types[name]} {{gnn.name = "{name}"}}' for name in types)
    graph = f"%g: !gnn.graph {{gnn.profile = {profile}}}" if profile else "%g: !gnn.graph"
    text = f"""!x = tensor<?x{width}x{element}>
    !b = tensor<{width}x{element}>
    !heads = tensor<?x2xf32>
    !one = tensor<1xf32>
    func.func @model({graph}{arguments}) -> !x {{ {body} return %y : !x }}"""
    return text, wrt


def optimize(text, *passes):
    return subprocess.check_output(["gnn-opt", *passes], input=text, text=True)


def find_decisions(case, element, constants, trains):
    text, wrt = model_of(case, element, constants, DENSE, width=128)
    passes = [f"--gnn-differentiate=wrt={wrt}"] * trains
    lowered = optimize(text, *passes, "--gnn-pipeline=arch=sm_90a")
    schedules = r"#gnn\.(?:gather|roles)<.*?>|<rows = .*?>"
    return re.findall(rf'{schedules}|gnn\.(?:fusion|output)|launch @\w+|"ring_factors"', lowered)


def main():
    has_failed = False
    for case, element, trains in itertools.product([*LAYERS, *FORMULAS], ["f16", "f32"], [0, 1]):
        fixed = find_decisions(case, element, dict.fromkeys(settings_of(case), 0.25), trains)
        passed = find_decisions(case, element, None, trains)
        print(case, element, "training:" if trains else "inference:", *passed)
        if passed != fixed:
            print("but with constants:", *fixed)
            has_failed = True
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
