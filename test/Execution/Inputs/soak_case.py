"""A model, a graph and flags, which a runner checks against the interpreter."""

import dataclasses
import re
import subprocess
import sys
from pathlib import Path


def optimize(text, *passes):
    command = ["gnn-opt", *passes]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def random_graph(sizes, seed):
    """The Matrix Market header, with {} for the number of edges, and a line for each edge."""
    command = [sys.executable, Path(__file__).with_name("make_graph.py"), *map(str, [*sizes, seed])]
    banner, _, *edges = subprocess.check_output(command, text=True).splitlines()
    return f"{banner}\n{sizes[0]} {sizes[1]} {{}}", edges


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
class Case:
    model: str
    header: str
    edges: list
    # The flags that the case needs, and those that only choose how it is compiled.
    flags: list
    choices: list

    def save(self, stem, runner):
        """Returns the command that runs it."""
        model = stem.with_suffix(".mlir")
        graph = stem.with_suffix(".mtx" if self.header.startswith("%%") else ".csv")
        model.write_text(self.model)
        graph.write_text("\n".join([self.header.format(len(self.edges)), *self.edges, ""]))
        return [*runner, str(model), f"--graph={graph}", *self.flags, *self.choices, "--check"]

    def find_fault(self, stem, runner):
        result = subprocess.run(self.save(stem, runner), capture_output=True, text=True)
        if result.returncode == 0:
            return ""
        # A schedule that was drawn blindly needn't fit a smaller GPU, or hold a whole head.
        misfit = re.search("bytes of shared memory, but|for a whole head", result.stderr)
        if "schedule #" in self.model and misfit:
            return ""
        remark = r".*(: remark: .*\n.*\n.*|check passed.*|check inconclusive.*)\n"
        return re.sub(remark, "", result.stderr).strip() or f"exit status {result.returncode}"

    def smaller(self):
        """Cases that each lack a part of this one, with the boldest cuts first."""
        for model in _with_fewer_results(self.model):
            yield dataclasses.replace(self, model=model)
        for dropped in self.choices:
            yield dataclasses.replace(self, choices=[c for c in self.choices if c != dropped])
        length = len(self.edges)
        while length:
            for start in range(0, len(self.edges), length):
                edges = self.edges[:start] + self.edges[start + length :]
                yield dataclasses.replace(self, edges=edges)
            length //= 2
