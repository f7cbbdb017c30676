"""Turns torch's ops into models of the gnn dialect. docs/internals/importer.md explains how."""
