"""Models as torch.library ops, which is how torch.compile and other tracers see them.

An op's `description` holds the model's text and the ports of its stages. So a traced graph means
the same in every process, and a cache of them misses if another gnnc would save other tensors.
"""

import functools
import json
from collections.abc import Sequence
from typing import Any

import torch

from gnnc._torch import tokens
from gnnc._torch.adjacency import Adjacency, Sizes, check_adjacency, edge_list, sizes_of
from gnnc._torch.constants import memoized
from gnnc._torch.executable import Counts, read_port
from gnnc._torch.graph import Graph
from gnnc._torch.model import Model, model_of, outline, wanted_gradients
from gnnc._torch.scheduling import current_scheduling
from gnnc._torch.tensors import matmul_allows_tf32

Tensors = list[torch.Tensor]

_library = torch.library.Library("gnnc", "DEF")
# Plans outlive a call, which the memory pools of mode="reduce-overhead" don't allow.
_TAGS = [torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe]
# `edges` is an edge_index or a Graph's token. With gradients, the last result is the token of the
# programs that ran.
_library.define(
    "forward(str description, Tensor edges, SymInt[] counts, bool reverse, Device device, "
    "Tensor[] inputs) -> Tensor[]",
    tags=_TAGS,
)
_library.define(
    "backward(str description, Tensor token, SymInt[] counts, Device device, Tensor[] inputs) "
    "-> Tensor[]",
    tags=_TAGS,
)


def scheduled_model(text: str, tensors: Sequence[torch.Tensor | None]) -> Model:
    scheduling = current_scheduling.get()
    if matmul_allows_tf32() and any(t is not None and t.dtype is torch.float32 for t in tensors):
        scheduling = scheduling.with_tf32()
    return model_of(text, scheduling)


@memoized
def describe(text: str, wrt: tuple[int, ...]) -> str:
    code = outline(text, wrt)
    fields = {"text": text, "wrt": wrt}
    if "graphs" in (code.forward if wrt else code).signature:
        raise NotImplementedError("a model that reads the types of edges can't be traced")
    if not wrt:
        return json.dumps(fields | {"forward": code.signature["outputs"]})
    ports = {name: getattr(code, name).signature["outputs"] for name in ("forward", "backward")}
    layout = {name: getattr(code, name) for name in ("result_count", "saved", "gradients")}
    return json.dumps(fields | ports | layout)


@memoized
def _result_count(text: str) -> int:
    return len(outline(text).outputs)


_read = functools.cache(json.loads)


def call(text: str, adjacency: Adjacency, sizes: Sizes, reverse: bool, inputs: Tensors) -> Tensors:
    if isinstance(adjacency, Graph):
        edges, edge_count = adjacency._token, adjacency.num_edges
    else:
        check_adjacency(adjacency)
        edges = edge_list(adjacency)
        edge_count = edges.shape[1]
    if isinstance(adjacency, Graph) or adjacency.layout is not torch.strided:
        sizes = sizes_of(adjacency, reverse)
    description = describe(text, wanted_gradients(inputs))
    outputs: Tensors = torch.ops.gnnc.forward.default(
        description, edges, [*sizes, edge_count], reverse, adjacency.device, inputs
    )
    return outputs[: _result_count(text)]


def _forward(
    description: str,
    edges: torch.Tensor,
    counts: Counts,
    reverse: bool,
    _device: torch.device,
    inputs: Tensors,
) -> Tensors:
    fields = _read(description)
    adjacency = tokens.owner(edges) if edges.dim() == 1 else edges
    model, wrt = scheduled_model(fields["text"], inputs), tuple(fields["wrt"])
    _, runner, outputs = model.launch(adjacency, (counts[0], counts[1]), reverse, wrt, inputs)
    return [*outputs, tokens.holding(runner, is_lasting=adjacency is not edges)] if wrt else outputs


def _backward(
    _description: str, token: torch.Tensor, _counts: Counts, _device: torch.device, inputs: Tensors
) -> Tensors:
    return list(tokens.owner(token).run_backward(inputs, may_be_transformed=False))


def _empty_outputs(description: str, stage: str, counts: Counts, device: torch.device) -> Tensors:
    ports = map(read_port, _read(description)[stage])
    return [torch.empty(port.shape_for(counts), dtype=port.dtype, device=device) for port in ports]


def _fake_forward(description: str, _edges: object, counts: Counts, *rest: Any) -> Tensors:
    outputs = _empty_outputs(description, "forward", counts, rest[1])
    if _read(description)["wrt"]:
        outputs.append(torch.empty(1, dtype=torch.int64, device="cpu"))
    return outputs


def _fake_backward(description: str, _token: object, counts: Counts, *rest: Any) -> Tensors:
    return _empty_outputs(description, "backward", counts, rest[0])


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensors) -> None:
    description, _, counts, _, device, tensors = inputs
    fields = _read(description)
    asked = {i for i, tensor in enumerate(tensors) if tensor.requires_grad}
    if not asked <= set(fields["wrt"]):
        raise RuntimeError("an input requires a gradient, but didn't when this gnnc op was traced")
    known = [*tensors, *output]
    ctx.state = description, counts, device, [tensor.shape for tensor in tensors]
    ctx.mark_non_differentiable(*output[fields["result_count"] :])
    ctx.save_for_backward(output[-1], *[known[i] for i in fields["saved"]])


def _differentiate(ctx: Any, gradients: Tensors) -> tuple[object, ...]:
    if torch.is_grad_enabled():
        raise NotImplementedError(
            "a traced gnnc op has no second derivatives: call it outside the tracer for those"
        )
    description, counts, device, shapes = ctx.state
    fields = _read(description)
    token, *saved = ctx.saved_tensors
    found = torch.ops.gnnc.backward.default(
        description, token, counts, device, saved + [gradients[i] for i in fields["gradients"]]
    )
    by_input = {i: each.view(shapes[i]) for i, each in zip(fields["wrt"], found, strict=True)}
    return *[None] * 5, [by_input.get(i) for i in range(len(shapes))]


_library.impl("forward", _forward, "CompositeExplicitAutograd")
_library.impl("backward", _backward, "CompositeExplicitAutograd")
torch.library.register_fake("gnnc::forward", _fake_forward, lib=_library)
torch.library.register_fake("gnnc::backward", _fake_backward, lib=_library)
torch.library.register_autograd("gnnc::forward", _differentiate, setup_context=_save, lib=_library)
