"""Random message functions in plain torch, with two orders of derivatives, beside eager float64."""

import copy
import dataclasses
import os
import random
import re
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from torch_geometric.utils import scatter, softmax

import gnnc

# Each has the shape [edges, 6 * K]. `t` is a line's operand, and `u` another.
STARTS = (
    *("x[src]", "x[dst]", "x.index_select(0, src)", "e * 1", "torch.tanh(x @ self.w)[src]"),
    *("x[edges].sum(0)", "x[edges.t()][:, 1]"),
)
STEPS = [
    *(f"{name}(t)" for name in ("F.relu", "F.silu", "F.gelu", "F.elu", "F.softplus", "F.mish")),
    *(f"F.{name}(t * 3)" for name in ("logsigmoid", "hardswish")),
    *("F.glu(torch.cat([t, u], 1))", "F.group_norm(t + self.b, 2, self.b, self.b, 0.1)"),
    *(f"t.{name}()" for name in ("tanh", "sigmoid", "sin", "abs", "neg", "square")),
    *("t + u", "t - u", "t * u", "t / (1 + u * u)", "torch.maximum(t, u.sin() + 0.1)"),
    *("t * self.b", "t * self.s", "t * w[:, None]", "t.clamp(-0.5, 0.7)", "2 - t / 3"),
    *("torch.where(t > u.cos(), t, u * 2)", "t * (src != dst)[:, None]", "t * u.detach()"),
    *("(t.square() + 1).log()", "(-t.square()).exp()", "(t.square() + 1).rsqrt()"),
    "F.linear(t, self.w, self.b)",
    "t @ self.w",
    "F.linear(torch.cat([t, u, x[dst]], 1), self.wide)",
    "F.linear(torch.cat([x[dst], x[src] - x[dst], t], -1), self.wide)",
    "torch.cat([t[:, 2 * K :], u[:, : 2 * K]], 1)",
    "torch.stack([t.view(-1, 6, K)[:, ::2], u.view(-1, 6, K)[:, 1::2]], 2).flatten(1)",
    "t.view(-1, 6, K).flip(1).flatten(1)",
    "t[:, : 3 * K].repeat(1, 2) * u",
    "torch.mul(*t.chunk(2, 1)).repeat(1, 2)",
    "(t.view(-1, 2, 3 * K) * u.view(-1, 2, 3 * K).mean(-1, keepdim=True)).flatten(1)",
    "(t.view(-1, 2, 3 * K) + u.view(-1, 2, 3 * K).sum(1, keepdim=True)).flatten(1)",
    "(t.view(-1, 3, 2, K).transpose(1, 2) * self.b[: 3 * K].view(3, K)).flatten(1)",
    "F.linear(t.view(-1, 3, 2 * K), self.narrow, self.b[: 2 * K]).flatten(1)",
    "(t.view(-1, 2, 3, K)[:, :, 1].reshape(-1, 1, 2 * K) * u[:, :3, None]).flatten(1)",
    "F.linear(torch.cat([t, u], 1).view(-1, 3, 4 * K)[..., : 2 * K], self.narrow).flatten(1)",
    "torch.einsum('ehd,eh->ehd', t.view(-1, 3, 2 * K), u[:, :3]).flatten(1)",
    "t * torch.einsum('ehd,ehd->e', t.view(-1, 2, 3 * K), u.view(-1, 2, 3 * K))[:, None].tanh()",
    "(t.view(-1, 2, 3 * K, 1) @ u.view(-1, 2, 3 * K)[:, :, :1, None]).flatten(1)",
    "t * torch.einsum('...d,...d->...', t.view(-1, 6, K), self.b.view(6, K)).tanh().repeat(1, K)",
    "t * torch.einsum('dc,ehd->ehc', self.b[: 2 * K, None], u.view(-1, 3, 2 * K)).tanh()[:, 1]",
    "torch.einsum('ei,io->eo', t, self.w) - torch.einsum('oi,ei->eo', self.w, u)",
    "torch.cross(t.view(-1, 3, 2 * K), u.view(-1, 3, 2 * K).sin(), 1).flatten(1)",
    "torch.linalg.cross(t.view(-1, 2 * K, 3), u[:, None, :3].sin()).flatten(1)",
    "t / (1 + F.pairwise_distance(t + 0.3, u * 2, keepdim=True))",
    "(t.view(-1, 3, 2 * K).mT.sin() * u[:, None, :3]).mT.flatten(1)",
    "t.view(-1, 3, 2 * K).mT.square().sum(2).tanh().repeat(1, 3)",
    "t.view(-1, 3, 2 * K).mT.softmax(1).mT.flatten(1)",
    "t.view(-1, 3, 2, K).permute(2, 0, 3, 1).sin().erfc().permute(1, 3, 0, 2).view(-1, 6 * K)",
    *("t.atan()", "torch.atan2(t, u * u + 0.5)", "t.asinh()", "(t * t + 2).acosh()"),
    *(f"(t.sin() * 0.8).{name}()" for name in ("tan", "asin", "acos", "sinh", "cosh", "atanh")),
    "t * F.cosine_similarity(t + 1, u - 0.3)[:, None]",
    "t * (u.square().sum(1, keepdim=True) / K + 1).sqrt()",
    "t / (1 + (u + 0.3).norm(dim=1, keepdim=True))",
    "F.layer_norm(t + self.b, (6 * K,), self.b, self.b, 0.1)",
    "t.softmax(-1)",
    "t.view(-1, 2, 3 * K).log_softmax(2).flatten(1)",
    "t * softmax(u, dst, num_nodes=len(x))",
    "t * softmax(u.sum(1), src, num_nodes=len(x))[:, None]",
    "t * softmax(u, dst)",
    "t - scatter(u, src, reduce='mean')[src]",
    "t + (scatter(u, dst) / (scatter(w * w, dst)[:, None] + 1) @ self.w)[dst]",
    "t - scatter(u, dst, 0, len(x), 'mean')[src]",
    "t * torch.zeros_like(x[:, 0]).index_add_(0, dst, w * w + 1).rsqrt()[dst].unsqueeze(1)",
    # The dialect has no such ops, so a region ends here.
    "t.erfc()",
    "t.cumsum(1) / K",
    "t - t.mean(0)",
]
WRITES = (
    "t += u.tanh()",
    "t.mul_(0.5)",
    "t[:, 1] = 0.25",
    "t.view(-1, 2, 3 * K)[:, 0].mul_(2)",
    "t[u > 0.3] = 0.5",
    "F.leaky_relu_(t)",
)
ENDS = [
    "scatter(t, dst, 0, len(x), 'sum')",
    "scatter(t, src, 0, len(x), 'mean')",
    "x.index_add(0, dst, t, alpha=0.5)",
    "torch.zeros_like(x).index_put_((dst,), t, accumulate=True)",
    "torch.full_like(x, 9).scatter_reduce(0, at, t + e, 'amax', include_self=False)",
    "torch.full_like(x, -9).scatter_reduce(0, at, t + e, 'amin', include_self=False)",
]


def draw_source(choose):
    lines, names = [], []

    def add(text):
        operands = {"t": names[-1], "u": choose(names)} if names else {}
        names.append(f"v{len(names)}")
        lines.append(
            f"{names[-1]} = (lambda {', '.join(operands)}: {text})({', '.join(operands.values())})"
        )

    for _ in range(choose([2, 3])):
        add(choose(STARTS))
    for _ in range(choose(range(2, 7))):
        add(choose(STEPS))
        if choose(range(6)) == 0:
            lines += [
                f"t, u = {names[-1]} + 0, {choose(names)}",
                choose(WRITES),
                f"{names[-1]} = t",
            ]
    lines += [f"t = {names[-1]} + {names[-2]}", "at = dst[:, None].expand_as(t)"]
    lines += [f"return {choose(ENDS)}, {choose(ENDS)}.tanh(), {choose(names)}"]
    # Parts of a wide row are computed apart.
    scale = choose(["1", "16"])
    head = f"K = {scale}\ndef forward(self, x, e, w, edges):\n    src, dst = edges\n    "
    return head + "\n    ".join(lines).replace("K", scale)


def build(source):
    scope = {"torch": torch, "F": F, "scatter": scatter, "softmax": softmax, "__name__": __name__}
    exec(source, scope)
    module = type("Drawn", (torch.nn.Module,), {"forward": scope["forward"]})()
    shapes = {"w": (6, 6), "wide": (6, 18), "narrow": (2, 2), "b": (6,), "s": ()}
    for name, shape in shapes.items():
        values = torch.randn([scope["K"] * size for size in shape]) * 0.4
        module.register_parameter(name, torch.nn.Parameter(values / scope["K"] ** (len(shape) / 4)))
    return module


def derivatives(module, inputs, edges, dtype):
    leaves = [each.detach().to(dtype).requires_grad_() for each in inputs]
    outs = module(*leaves, edges)
    leaves += module.parameters()
    # At first the loss has a slope of 0 here and there, which a second derivative must survive.
    loss = sum(
        (out.sin() * (torch.arange(out.shape[1], device=out.device) % 6)).sum() for out in outs
    )
    first = torch.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
    # Wide rows have large gradients, whose sine would magnify their rounding.
    penalty = sum((each * 0.6 / len(module.b)).sin().sum() for each in first)
    second = torch.autograd.grad(penalty, leaves, materialize_grads=True)
    return [torch.cat([t.flatten() for t in each]).double() for each in (outs, first, second)]


def first_miss(found, expected, bound):
    pairs = enumerate(zip(found, expected, strict=True))
    return next((i for i, (a, b) in pairs if not (a - b).norm() <= bound * b.norm()), None)


def draw_problem(plain, nodes, count, device):
    """Inputs, edges and float64's derivatives. Large inputs can magnify rounding, even torch's own,
    so they shrink until torch's float32 is well within the bound."""
    width, edges = len(plain.b), torch.randint(nodes - 2, (2, count), device=device)
    shapes = (nodes, width), (count, width), (count,)
    for scale in 1, 0.5, 0.25, 0.1:
        inputs = [torch.randn(*shape, device=device) * scale for shape in shapes]
        expected = derivatives(copy.deepcopy(plain).double(), inputs, edges, torch.float64)
        if first_miss(derivatives(plain, inputs, edges, torch.float32), expected, 5e-5) is None:
            break
    return inputs, edges, expected


def check(source, seed, device):
    """Returns accelerate's report."""
    torch.manual_seed(seed)
    module = build(source).to(device)
    plain = copy.deepcopy(module)
    report = gnnc.accelerate(module)
    for nodes, count in (9, 31), (12, 12):
        inputs, edges, expected = draw_problem(plain, nodes, count, device)
        order = first_miss(derivatives(module, inputs, edges, torch.float32), expected, 2e-4)
        assert order is None, f"order {order} of\n{source}"
    return report


@dataclasses.dataclass(frozen=True)
class Case:
    """What scripts/soak checks. It runs on the GPU if the runner is gnn-run."""

    source: str
    seed: int

    def save(self, stem, runner):
        stem.with_suffix(".py").write_text(self.source)
        return [sys.executable, __file__, str(stem.with_suffix(".py")), str(self.seed), *runner]

    def find_fault(self, _stem, runner):
        os.environ["GNNC_INTERPRET"] = "1"
        try:
            device = "cuda" if runner[-1].endswith("gnn-run") else "cpu"
            report = check(self.source, self.seed, device)
            assert report.regions, f"nothing was compiled:\n{report}"
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return ""

    def smaller(self):
        """With one step that does nothing, or one write left out."""
        for step in re.finditer(r"(?<=lambda t, u: )(?!t\)\().*(?=\)\(v\d+, v\d+\))", self.source):
            yield Case(f"{self.source[: step.start()]}t{self.source[step.end() :]}", self.seed)
        for write in WRITES:
            if f"    {write}\n" in self.source:
                yield Case(self.source.replace(f"    {write}\n", "", 1), self.seed)


def draw(seed, _target):
    return Case(draw_source(random.Random(seed).choice), seed)


if __name__ == "__main__":
    path, seed, *runner = sys.argv[1:]
    sys.exit(Case(Path(path).read_text(), int(seed)).find_fault(None, runner) or None)
