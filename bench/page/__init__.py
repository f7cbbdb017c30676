"""Writes the results as the tables and chart of docs/performance.md."""
