"""make_graph.py DESTINATIONS SOURCES SEED: a Matrix Market graph with every awkward feature.

It has shuffled communities, hubs, empty rows, repeated edges and self loops, in no order.
"""

import random
import sys

BANNER = "%%MatrixMarket matrix coordinate pattern general"


def draw_edges(destinations, sources, seed, repeats=70):
    """A line of the file for each edge."""
    rng = random.Random(seed)
    rows = rng.sample(range(destinations), destinations)
    columns = rng.sample(range(sources), sources)

    edges = []
    for place, row in enumerate(rows):
        community = columns[place // 48 * 48 % sources :][:48]
        if place % 11 != 0:
            edges += [(row, column) for column in community if rng.random() < 0.3]
            edges += [(row, rng.randrange(sources)) for _ in range(rng.randrange(4))]
    for hub in rows[1:3]:
        edges += [(hub, column) for column in columns if rng.random() < 0.9]
    edges += rng.choices(edges, k=len(edges) // 20) + edges[:1] * repeats
    edges += [(node, node) for node in rng.choices(range(min(destinations, sources)), k=20)]
    rng.shuffle(edges)
    return [f"{row + 1} {column + 1}" for row, column in edges]


if __name__ == "__main__":
    destinations, sources, seed = map(int, sys.argv[1:])
    edges = draw_edges(destinations, sources, seed)
    print(BANNER, f"{destinations} {sources} {len(edges)}", *edges, sep="\n")
