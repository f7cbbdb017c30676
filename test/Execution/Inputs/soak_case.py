"""A model, graphs and flags, which a runner checks against the interpreter."""

import collections
import dataclasses
import math
import random
import re
import subprocess
import sys

from make_graph import BANNER, draw_edges


def optimize(text, *passes):
    command = ["gnn-opt", *passes]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


@dataclasses.dataclass(frozen=True)
class Graph:
    # With {} for the number of edges.
    header: str
    edges: list

    def save(self, stem):
        path = f"{stem}.mtx" if self.header.startswith("%%") else f"{stem}.csv"
        with open(path, "w") as file:
            print("\n".join([self.header.format(len(self.edges)), *self.edges]), file=file)
        return path

    def smaller(self):
        length = len(self.edges)
        while length:
            for start in range(0, len(self.edges), length):
                yield Graph(self.header, self.edges[:start] + self.edges[start + length :])
            length //= 2


def size_limits(model, count):
    """The most nodes or edges for each graph after the first. So that no model takes much longer
    than the others, a large one has fewer graphs, and only one in 16 of those may be large."""
    widths = sum(map(int, re.findall(r"tensor<\?x(\d+)x", model)))
    weights = sum(int(a) * int(b) for a, b in re.findall(r"tensor<(\d+)x(\d+)x", model))
    cost = widths + weights / 40 + len(model) / 2
    count = math.ceil(count * min(1, max(1 / 16, 6000 / cost)))
    limit = max(32, 300_000 // (widths + 1))
    return [limit if index % 16 else sys.maxsize for index in range(1, count)]


def random_graphs(model, sizes, seed, count):
    """The first has these sizes, and the others are smaller."""

    def graph(sizes, edges):
        return Graph(f"{BANNER}\n{sizes[0]} {sizes[1]} {{}}", edges)

    rng, graphs = random.Random(f"graphs {seed}"), [graph(sizes, draw_edges(*sizes, seed))]
    for limit in size_limits(model, count):
        power = rng.random() ** 0.5
        smaller = [round(min(size, limit) ** power) for size in sizes]
        # Copies of an edge all round alike, which would make most small graphs ill-conditioned.
        edges = draw_edges(*smaller, rng.getrandbits(32), repeats=rng.choice([0] * 5 + [3, 3, 70]))
        graphs.append(graph(smaller, edges[: round(min(len(edges), limit) * rng.random())]))
    return graphs


def _split_list(text):
    """At the commas that are outside all brackets."""
    items, depth = [""], 0
    for character in text:
        depth += (character in "<({") - (character in ">)}")
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return items


def _with_fewer_results(model):
    printed = optimize(model)
    head = re.search(r"func\.func .*\) -> \((.*)\) (attributes .*)?\{\n", printed)
    tail = re.search(r"\n +return (.*) : (.*)", printed)
    if not head or len(types := _split_list(tail[2])) == 1:
        return
    for declared, value, kind in zip(_split_list(head[1]), tail[1].split(","), types, strict=True):
        body = printed[head.end(1) : tail.start(1)]
        text = f"{printed[: head.start(1)]}{declared}{body}{value} : {kind}{printed[tail.end() :]}"
        yield optimize(text, "--cse")


@dataclasses.dataclass(frozen=True)
class Cases:
    """The model is compiled for the first graph, and then runs on each."""

    model: str
    graphs: list
    # Of the first graph's inputs. Each later graph takes the next.
    seed: int
    # The flags that the model needs, and those that only choose how it is compiled.
    flags: list
    choices: list

    def save(self, stem, runner):
        """Returns the command that runs them."""
        model = stem.with_suffix(".mlir")
        model.write_text(self.model)
        graphs = [f"--graph={graph.save(f'{stem}-{i}')}" for i, graph in enumerate(self.graphs)]
        program = [re.sub(r"gnn-(run|emulate)$", r"\g<0>-cases", word) for word in runner]
        flags = f"--random-inputs={self.seed}", *self.flags, *self.choices
        return [*program, str(model), *graphs, *flags]

    def run(self, stem, runner):
        """How many had each verdict, and the fault that stopped them, if any did."""
        result = subprocess.run(self.save(stem, runner), capture_output=True, text=True)
        verdicts = collections.Counter(re.findall(r"^case (.*)", result.stdout, re.MULTILINE))
        if result.returncode == 0 and verdicts.total() == len(self.graphs):
            return verdicts, ""
        # A schedule that was drawn blindly needn't fit a smaller GPU, or hold a whole head.
        misfit = re.search("bytes of shared memory, but|for a whole head", result.stderr)
        if "schedule #" in self.model and misfit and not verdicts:
            return collections.Counter(refused=1), ""
        errors = re.sub(r".*: remark: .*\n.*\n.*\n|(?m:^)note: .*\n", "", result.stderr).strip()
        return verdicts, errors or f"exit status {result.returncode}"

    def only(self, index):
        """That case, and the graph that it was compiled for."""
        index = min(index, len(self.graphs) - 1)  # A sanitizer may only fail the run at its end.
        graphs = [self.graphs[i] for i in sorted({0, index})]
        return dataclasses.replace(self, graphs=graphs, seed=self.seed + index + 1 - len(graphs))

    def smaller(self):
        """Copies that each lack a part, with the boldest cuts first."""
        *first, last = self.graphs
        if first:
            yield dataclasses.replace(self, graphs=[last], seed=self.seed + len(first))
        for model in _with_fewer_results(self.model):
            yield dataclasses.replace(self, model=model)
        for dropped in self.choices:
            yield dataclasses.replace(self, choices=[c for c in self.choices if c != dropped])
        for graph in last.smaller():
            yield dataclasses.replace(self, graphs=[*first, graph])
