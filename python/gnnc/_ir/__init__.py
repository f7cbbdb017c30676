"""Writes models as MLIR. Nothing here compiles or runs one."""
