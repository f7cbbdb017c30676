"""Random programs of layers and primitives, with random schedules or techniques, for soak.py."""

import random
import re
import subprocess

from random_program import Program
from soak_case import Cases, optimize, random_graphs

ORDERS = ["given", "given", "clustered", "clustered", "rcm", "components"]
TECHNIQUES = ["tiles", "tiles", "fuse_combine", "reorder", "balance", "slabs", "lockstep"]
TILE_TECHNIQUES = [
    "hybrid",
    "sparse",
    "skip_zeros",
    "no-k_concat",
    "no-specialize",
    "no-c_allocation",
]
WIDEST_TILE = 128


def gather_schedule(rng, head_width):
    """A slab holds whole heads, and a lane at most 32 features."""
    features = rng.choice([size for size in (4, 16, 64, 128, 256) if size >= head_width])
    lanes = rng.choice([size for size in (1, 2, 4, 8, 16, 32) if size <= features <= 32 * size])
    return f"""schedule #gnn.gather<lanes = {lanes}, features = {features},
        unroll = {rng.choice([1, 2, 4, 8])}, warps = {rng.choice([1, 2, 4])},
        piece = {rng.choice([3, 16, 64])}, split = {rng.choice([20, 100, 4096])},
        sort_span = {rng.choice([7, 64, 4096])}, pad = {rng.choice(["true", "false"])},
        order = {rng.choice(ORDERS)}>"""


def tiling(rng, head_width):
    features = rng.choice([size for size in (16, 32, 64, WIDEST_TILE) if size >= head_width])
    return f"""schedule #gnn.tiling<rows = {rng.choice([16, 32, 64, 128])},
        columns = {rng.choice([16, 32, 64])}, features = {features},
        task_tiles = {rng.choice([0, 1, 3, 16])}, order = {rng.choice(ORDERS)}>"""


def with_schedules(model, rng, head_width, target):
    """Tilings are offered to any op, and the compiler refuses those that it can't use."""
    for op in reversed([*re.finditer(r"gnn\.(?:aggregate|edge_map) .*? (?=->)", model)]):
        tiled, gathered = (
            f"{model[: op.end()]}{schedule(rng, head_width)} {model[op.end() :]}"
            for schedule in (tiling, gather_schedule)
        )
        command = ["gnn-opt", f"--gnn-set-target=arch={target}"]
        verdict = subprocess.run(command, input=tiled.encode(), capture_output=True, check=False)
        model = rng.choice([model, gathered, gathered] + [tiled] * 6 * (verdict.returncode == 0))
    return model


def draw(seed, target, count):
    rng = random.Random(seed)
    is_square, is_differentiated = rng.random() < 0.7, rng.random() < 0.5
    sizes = [rng.randrange(20, 100)] * 2 if is_square else rng.sample(range(20, 100), 2)
    program = Program(rng, is_square, is_differentiated)
    model = optimize(str(program), "--gnn-differentiate") if is_differentiated else str(program)
    if rng.random() < 0.5:
        heads = [int(width) for width in re.findall(r"heads \d+ x (\d+)", model)]
        if (widest := max([program.features, *heads])) <= WIDEST_TILE:
            model = with_schedules(model, rng, widest, target)
    forced = {name for name in TECHNIQUES if rng.random() < 0.4}
    forced |= {f"no-{name}" for name in TECHNIQUES if name not in forced and rng.random() < 0.15}
    forced |= {name for name in TILE_TECHNIQUES if "tiles" in forced and rng.random() < 0.15}
    choices = [f"--techniques={name}" for name in sorted(forced)]
    return Cases(
        model, random_graphs(model, sizes, seed, count), seed, [f"--arch={target}"], choices
    )
