"""Times a GAT's training step, and prints the results."""

from models import training

if __name__ == "__main__":
    training.BENCHMARK.main(training.__doc__)
