"""Times a dot product for each edge, and prints the results."""

from kernels import sddmm

if __name__ == "__main__":
    sddmm.BENCHMARK.main(sddmm.__doc__)
