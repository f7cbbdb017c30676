"""Times fused attention, and prints the results."""

from kernels import attention

if __name__ == "__main__":
    attention.BENCHMARK.main(attention.__doc__, types=["float16"])
