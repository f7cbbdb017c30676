"""Prints communities.mtx: a random undirected graph of dense communities, few edges between them.

python examples/make_communities.py > examples/communities.mtx
"""

import random

COMMUNITIES = 5
COMMUNITY_SIZE = 64
CHANCE_INSIDE = 0.85
CHANCE_BETWEEN = 0.001


def main() -> None:
    rng = random.Random(0)
    nodes = COMMUNITIES * COMMUNITY_SIZE
    edges = [
        (i, j)
        for i in range(nodes)
        for j in range(i)
        if rng.random()
        < (CHANCE_INSIDE if i // COMMUNITY_SIZE == j // COMMUNITY_SIZE else CHANCE_BETWEEN)
    ]
    print("%%MatrixMarket matrix coordinate pattern symmetric")
    print(f"% {COMMUNITIES} communities of {COMMUNITY_SIZE} nodes, from make_communities.py")
    print(nodes, nodes, len(edges))
    for i, j in edges:
        print(i + 1, j + 1)


if __name__ == "__main__":
    main()
