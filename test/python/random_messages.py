"""Random message functions in plain torch, with two orders of derivatives, beside eager float64."""

import collections
import copy
import dataclasses
import os
import random
import re
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from torch_geometric.utils import remove_self_loops, scatter, softmax

import gnnc

BOUND, MOST_NOISE = 2e-4, 5e-5
# Nodes and edges. Where there are as many of each, a tensor's size doesn't say what its rows are.
FIRST_SIZES = (9, 31), (12, 12)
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
    "t * (torch.cat([x[dst], u, x[src]], 1) * self.wide[0]).sum(1, keepdim=True).tanh()",
    "t * (torch.cat([t.view(-1, 3, 2 * K), x[src].view(-1, 3, 2 * K)], 2).sin()"
    " * self.b[: 4 * K]).sum(2).tanh().repeat(1, 2 * K)",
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
    *(
        f"(lambda kept, t: scatter({sent}, kept[1], 0, len(x)))(*remove_self_loops(edges, t))"
        for sent in ("t", "x[kept[0]]", "x[kept[1]].sin()")
    ),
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
    scope["remove_self_loops"] = remove_self_loops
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
    return [torch.cat([t.flatten() for t in each]).cpu().double() for each in (outs, first, second)]


def errors_of(found, expected):
    """The relative error of each order."""
    pairs = zip(found, expected, strict=True)
    return torch.stack([(a - b).norm() / b.norm().clamp(min=1e-300) for a, b in pairs])


def draw_problem(plain, exact, nodes, count):
    """Inputs, edges, float64's derivatives, and their noise: the errors of torch's own float32,
    with the inputs moved a little to each side, which finds a kink nearby.

    Large inputs can magnify rounding, so they shrink until the noise is well within the bound."""
    width, edges = len(plain.b), torch.randint(nodes - 2, (2, count))
    shapes = (nodes, width), (count, width), (count,)
    for scale in 1, 0.5, 0.25, 0.1:
        inputs = [torch.randn(*shape) * scale for shape in shapes]
        steps = [each * torch.randn_like(each) * 2**-21 for each in inputs]
        expected, noise = derivatives(exact, inputs, edges, torch.float64), torch.zeros(3)
        for move in torch.add, torch.sub:
            moved = derivatives(plain, map(move, inputs, steps), edges, torch.float32)
            noise = noise.maximum(errors_of(moved, expected))
        if noise.max() <= MOST_NOISE:
            break
    return inputs, edges, expected, noise


def check_cases(source, seed, indices, device):
    """Yields each case's verdict, and accelerate's report. torch's side runs on the CPU."""
    torch.manual_seed(seed)
    plain = build(source)
    exact, module = copy.deepcopy(plain).double(), copy.deepcopy(plain).to(device)
    report = gnnc.accelerate(module)
    for index in indices:
        rng = random.Random(f"{seed} {index}")
        torch.manual_seed(rng.getrandbits(32))
        sizes = FIRST_SIZES[index] if index < 2 else (rng.randint(5, 20), rng.randint(4, 40))
        inputs, edges, expected, noise = draw_problem(plain, exact, *sizes)
        inputs = [each.to(device) for each in inputs]
        errors = errors_of(derivatives(module, inputs, edges.to(device), torch.float32), expected)
        is_kept = noise.max() <= MOST_NOISE
        bounds = BOUND + (0 if is_kept else 4 * noise)
        assert (errors <= bounds).all(), f"the orders have errors {errors.tolist()}\n{source}"
        assert report.regions, f"nothing was compiled:\n{report}\n{source}"
        side = "within" if errors.max() <= BOUND else "beyond"
        yield "passed" if is_kept else f"set aside, {side} the bound", report


def check(source, seed, device):
    """Returns accelerate's report."""
    verdicts, reports = zip(*check_cases(source, seed, range(2), device), strict=True)
    assert set(verdicts) == {"passed"}, source
    return reports[-1]


@dataclasses.dataclass(frozen=True)
class Cases:
    """What scripts/soak checks. They run on the GPU if the runner is gnn-run."""

    source: str
    seed: int
    indices: list

    def save(self, stem, runner):
        stem.with_suffix(".py").write_text(self.source)
        numbers = str(self.seed), ",".join(map(str, self.indices))
        return [sys.executable, __file__, str(stem.with_suffix(".py")), *numbers, *runner]

    def run(self, _stem, runner):
        os.environ["GNNC_INTERPRET"] = "1"
        torch.set_num_threads(1)
        device = "cuda" if any(word.endswith("gnn-run") for word in runner) else "cpu"
        verdicts = collections.Counter()
        try:
            for verdict, report in check_cases(self.source, self.seed, self.indices, device):
                # Before 2.11, Dynamo stops at some scatters with no size.
                assert "traced whole" not in str(report) or torch.__version__ < "2.11", report
                verdicts[verdict] += 1
        except Exception as error:
            return verdicts, f"{type(error).__name__}: {error}"
        return verdicts, ""

    def only(self, index):
        """That case, and the one that the model was first traced for."""
        return dataclasses.replace(self, indices=sorted({0, index}))

    def smaller(self):
        """With one case, with one step that does nothing, or with one write left out."""
        source = self.source
        if len(self.indices) > 1:
            yield dataclasses.replace(self, indices=self.indices[1:])
        for step in re.finditer(r"(?<=lambda t, u: )(?!t\)\().*(?=\)\(v\d+, v\d+\))", source):
            yield dataclasses.replace(
                self, source=f"{source[: step.start()]}t{source[step.end() :]}"
            )
        for write in WRITES:
            if f"    {write}\n" in source:
                yield dataclasses.replace(self, source=source.replace(f"    {write}\n", "", 1))


def draw(seed, _target, count):
    return Cases(draw_source(random.Random(seed).choice), seed, range(count))


if __name__ == "__main__":
    path, seed, indices, *runner = sys.argv[1:]
    cases = Cases(Path(path).read_text(), int(seed), [*map(int, indices.split(","))])
    sys.exit(cases.run(None, runner)[1] or None)
