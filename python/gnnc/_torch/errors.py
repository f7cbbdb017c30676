"""The errors that callers tell apart."""


class UnsupportedInput(ValueError):
    """No model takes these types, shapes or options. Nothing has run, and a layer may try PyG."""


class NodeIndexError(ValueError, IndexError):
    """An edge names a node that isn't there. Programs written for PyG expect an IndexError."""
