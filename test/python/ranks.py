"""Processes in one Gloo group that run what a test sends them, and those jobs."""

import multiprocessing
import os
import pickle
import traceback
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import gnnc

# Longer than a test waits, so an error that comes in time is not from this.
GROUP_TIMEOUT, TEST_TIMEOUT = 1200, 300


def _serve(rank, count, store, pipe):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    timeout = timedelta(seconds=GROUP_TIMEOUT)
    dist.init_process_group("gloo", store.as_uri(), timeout, count, rank)
    while True:
        job, arguments = pickle.loads(pipe.recv_bytes())
        try:
            result = job(*arguments)
        except Exception as error:
            error.add_note(traceback.format_exc())
            result = error
        pipe.send_bytes(pickle.dumps(result))


class Ranks:
    def __init__(self, count, store):
        context = multiprocessing.get_context("spawn")
        self.pipes, self.processes = [], []
        for rank in range(count):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(rank, count, store, theirs), daemon=True)
            process.start()
            theirs.close()
            self.pipes.append(ours)
            self.processes.append(process)

    def outcomes(self, job, *arguments):
        """What each rank returned or raised."""
        for pipe in self.pipes:
            pipe.send_bytes(pickle.dumps((job, arguments)))
        return [self._receive(pipe) for pipe in self.pipes]

    def run(self, job, *arguments):
        outcomes = self.outcomes(job, *arguments)
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
        return outcomes

    def _receive(self, pipe):
        if not pipe.poll(TEST_TIMEOUT):
            self.stop()
            raise TimeoutError("a rank hangs")
        return pickle.loads(pipe.recv_bytes())

    def kill_last(self):
        self.processes[-1].kill()
        self.processes[-1].join()
        self.pipes.pop()

    def are_alive(self):
        return all(process.is_alive() for process in self.processes)

    def stop(self):
        for process in self.processes:
            process.kill()
            process.join()


def differentiate(layer, graph, data):
    """The result and gradients of a layer, or of any module like one, on the CPU."""
    inputs = {key: data[key].clone().requires_grad_() for key in ("x", "edge") if key in data}
    layer.zero_grad()
    x, *edge = inputs.values()
    out = layer(x, graph, *edge)
    (out * data["gradient"][:, : out.shape[1]]).sum().backward()
    gradients = {key: each.grad for key, each in [*inputs.items(), *layer.named_parameters()]}
    found = {"out": out.detach(), **gradients}
    return {key: each.cpu() for key, each in found.items() if each is not None}


def on_part(folder, layer, edge, dtype, device, repeats=1):
    part = gnnc.distributed.load(folder, device)
    data = part.node_data | ({"edge": part.edge_data[edge]} if edge else {})
    data = {key: tensor.to(dtype) for key, tensor in data.items()}
    runs = [differentiate(layer.to(device, dtype), part, data) for _ in range(repeats)]
    return part.nodes, part.edges, runs


def data_parallel(layer, batches, device):
    """The gradients of a second step, since the first rearranges the buckets."""
    shared = DistributedDataParallel(layer.to(device))
    data = {key: tensor.to(device) for key, tensor in batches[dist.get_rank()].items()}
    return [differentiate(shared, data["edge_index"], data) for _ in range(2)][1]


def describe(folder):
    part = gnnc.distributed.load(folder)
    return part.nodes, part.halo, part.edges, part.node_data, part.edge_data


def describe_in_group(folder, members):
    group = dist.new_group(members)
    part = gnnc.distributed.load(folder, group=group)
    return part.halo, part.with_halo(part.nodes[:, None].float())[part.num_nodes :, 0]


def call(folder, layer, extra_rows, options):
    part = gnnc.distributed.load(folder)
    return layer(torch.ones(part.num_nodes + extra_rows, 5), part, **options)


_kept = {}


def keep_part(folder):
    _kept["part"] = gnnc.distributed.load(folder)


def forward():
    _kept["out"] = gnnc.nn.SAGEConv(5, 3)(_kept["part"].node_data["x"], _kept["part"])


def backward():
    _kept["out"].sum().backward()


def some_need_gradients(folder, layer, others_record):
    """Only the first rank's features need a gradient."""
    part = gnnc.distributed.load(folder)
    x = part.node_data["x"].clone().requires_grad_(part.rank == 0)
    with torch.set_grad_enabled(part.rank == 0 or others_record):
        out = layer(x, part)
    if out.requires_grad:
        out.square().sum().backward()
    return part.nodes, x.grad


class After(torch.nn.Module):
    """A layer after a linear map."""

    def __init__(self, layer):
        super().__init__()
        self.linear, self.layer = torch.nn.Linear(5, 5), layer

    def forward(self, x, *graph):
        return self.layer(self.linear(x), *graph)


class Twice(After):
    def forward(self, x, graph, *edge):
        return self.layer(super().forward(x, graph, *edge).tanh(), graph, *edge)


class Batched(After):
    def forward(self, x, *graph):
        return self.layer(torch.stack([x, self.linear(x)]), *graph).prod(0)


class Autocast(After):
    def forward(self, x, *graph):
        with torch.autocast(x.device.type, torch.bfloat16):
            return super().forward(x, *graph).float()


class Compiled(After):
    def forward(self, x, *graph):
        return torch.compile(super().forward, backend="eager")(x, *graph)


class OwnOp(torch.nn.Module):
    def forward(self, x, graph, weights):
        if isinstance(graph, gnnc.distributed.Part):
            graph, x = graph.graph, graph.with_halo(x)
        return gnnc.ops.spmm(graph, x, weights, "max")
