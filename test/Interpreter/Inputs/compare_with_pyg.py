"""Compares gnn-run's interpreter with PyG and torch in float64; exits on a mismatch."""

import itertools
import subprocess

import scipy.sparse
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch_geometric.nn import GCNConv, SimpleConv

NODES, IN, OUT = 40, 5, 3
TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def tensor_type(name, tensor, element):
    rows = "?" if name in ("x", "e") else tensor.shape[0]
    return f"tensor<{'x'.join(map(str, [rows, *tensor.shape[1:], element]))}>"


def model_text(element, inputs, ops):
    """`ops` maps a result's name to its op and its width."""
    types = {name: tensor_type(name, tensor, element) for name, tensor in inputs.items()}
    results = {name: f"tensor<?x{width}x{element}>" for name, (_, width) in ops.items()}

    def named(name, type_):
        return f'{type_} {{gnn.name = "{name}"}}'

    body = [f"%{name} = {op.format(y=results[name], **types)}" for name, (op, _) in ops.items()]
    return "\n".join(
        [
            "func.func @model(%graph: !gnn.graph,",
            ", ".join(f"%{name}: {named(name, type_)}" for name, type_ in types.items()),
            f") -> ({', '.join(named(*result) for result in results.items())}) {{",
            *body,
            f"return {', '.join(f'%{name}' for name in results)} : {', '.join(results.values())}",
            "}",
        ]
    )


def interpret(text, edges, inputs):
    entries = (torch.ones(edges.shape[1]).numpy(), (edges[1].numpy(), edges[0].numpy()))
    scipy.sparse.save_npz("g.npz", scipy.sparse.coo_array(entries, shape=(NODES, NODES)))
    save_file(inputs, "in.safetensors")
    flags = ["--device=cpu", "--graph=g.npz", "--inputs=in.safetensors", "--output=out.safetensors"]
    subprocess.run(["gnn-run", "-", *flags], input=text, text=True, check=True)
    return load_file("out.safetensors")


def gcn_cases(edges, x, w, b, e):
    options = [
        ({}, ""),
        ({"improved": True}, "{{improved}}"),
        ({"add_self_loops": False}, "{{self_loops = false}}"),
        ({"normalize": False}, "{{normalize = false}}"),
    ]
    for (kwargs, attributes), bias, weighted in itertools.product(options, *[(False, True)] * 2):
        layer = GCNConv(IN, OUT, bias=bias, **kwargs).double()
        layer.load_state_dict({"lin.weight": w} | ({"bias": b} if bias else {}))
        op = "gnn.gcn %graph, %x weight(%w : {w})"
        op += " bias(%b : {b})" * bias + " edge_weight(%e : {e})" * weighted
        yield f"{op} {attributes} : {{x}} -> {{y}}", layer(x, edges, e if weighted else None)


def other_cases(edges, x, w, b, e):
    for reducer in ("sum", "mean"):
        op = f"gnn.aggregate {reducer} %graph (%xj = source %x : {{x}}, %wji = edge %e : {{e}})"
        op += " -> {y} {{\n %message = arith.mulf %wji, %xj : f32\n gnn.yield %message\n}}"
        yield op, SimpleConv(reducer)(x, edges, e)
    yield "gnn.combine %x, %w : {x}, {w} -> {y}", F.linear(x, w)
    for function in ("relu", "leaky_relu", "elu", "sigmoid", "tanh"):
        yield f"gnn.activate {function} %x : {{x}}", getattr(F, function)(x)
    yield "gnn.activate leaky_relu %x alpha 0.25 : {x}", F.leaky_relu(x, 0.25)
    yield "gnn.activate elu %x alpha 1.5 : {x}", F.elu(x, 1.5)


def graphs():
    # The last five nodes are isolated, and the first five only send.
    random = torch.stack([torch.randint(0, 35, (300,)), torch.randint(5, 35, (300,))])
    loops = torch.tensor([[7, 7, 7, 9], [7, 7, 7, 9]])
    tangled = torch.cat([loops, random, random[:, :50], loops], 1)
    weights = torch.rand(tangled.shape[1]) + 0.1
    yield "loops and duplicates", tangled, weights
    yield "zero degrees", tangled, weights * (tangled[1] % 2)
    yield "negative degrees", tangled, torch.where(tangled[1] == 9, -weights, weights)
    yield "no edges", tangled[:, :0], weights[:0]


@torch.no_grad()
def compare(element, label, edges, weights):
    dtype = TYPES[element]
    shapes = {"x": (NODES, IN), "w": (OUT, IN), "b": (OUT,)}
    inputs = {name: torch.randn(shape).to(dtype) for name, shape in shapes.items()}
    inputs["e"] = weights.to(dtype)
    exact = {name: tensor.double() for name, tensor in inputs.items()}
    cases = [*gcn_cases(edges, **exact), *other_cases(edges, **exact)]
    text = model_text(
        element, inputs, {f"y{i}": (op, wanted.shape[1]) for i, (op, wanted) in enumerate(cases)}
    )
    stages = {"layers": text}
    if element == "f32":
        decompose = ["gnn-opt", "--gnn-decompose"]
        stages["primitives"] = subprocess.check_output(decompose, input=text, text=True)

    info = torch.finfo(dtype)
    for stage, model in stages.items():
        found = interpret(model, edges, inputs)
        for i, (op, wanted) in enumerate(cases):
            # A layer is rounded once, so it is within a unit in the last place.
            rtol, atol = info.eps, info.tiny * info.eps
            if stage == "primitives":
                rtol, atol = 0, 1e-6 * float(wanted.nan_to_num().abs().max())
            torch.testing.assert_close(
                found[f"y{i}"].double(),
                wanted,
                rtol=rtol,
                atol=atol,
                equal_nan=True,
                msg=lambda text, case=(element, label, stage, op): f"{case}\n{text}",
            )


torch.manual_seed(0)
for element, graph in itertools.product(TYPES, graphs()):
    compare(element, *graph)
