"""Times whole layers, and prints the results."""

from kernels import layers

if __name__ == "__main__":
    layers.BENCHMARK.main(layers.__doc__)
