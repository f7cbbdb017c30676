"""What the benchmarks share: graphs, the GPU, timing, checking and the results file."""
