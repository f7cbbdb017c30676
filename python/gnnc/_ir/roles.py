"""What each tensor is to a model: whether its rows vary, and whether autocast narrows it."""

# A row per node or edge. Autocast narrows only what a linear map multiplies.
ROWS, LINEAR_INPUT = "r", "x"
# A fixed shape.
PARAMETER, LINEAR_WEIGHT = "p", "w"


def roles_of(**tensors: str) -> str:
    """The `roles` of a call, from those of its tensors in order. The names are for the reader."""
    return "".join(tensors.values())
