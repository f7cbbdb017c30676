"""Benchmarks of single ops and layers, and of preparing and compiling them."""
