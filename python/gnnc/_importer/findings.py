"""What the importer compiled, and what it left to torch."""

from dataclasses import dataclass, field
from pathlib import Path

from gnnc._importer.steps import Place


def show(place: Place | None) -> str:
    return f"{Path(place.file).name}:{place.line}" if place else "an unknown line"


@dataclass(eq=False)
class Findings:
    # For each region, its ops and where they are.
    compiled: list[str] = field(default_factory=list)
    # For each op that ended a region or kept one from forming: its name, its line and the reason.
    stops: list[str] = field(default_factory=list)
    # Those of the stops that leave torch to gather or scatter features.
    misses: list[str] = field(default_factory=list)

    def add(self, other: "Findings") -> None:
        for name, lines in vars(other).items():
            own = vars(self)[name]
            own += [line for line in dict.fromkeys(lines) if line not in own]
