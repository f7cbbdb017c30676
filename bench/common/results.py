"""The results file: what each run was measured on, and a row per measurement."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

FORMAT, VERSION = "gnnc-bench", 1

Row = dict[str, Any]


class Key(NamedTuple):
    section: str
    graph: str
    case: str
    variant: str = ""


class Results:
    """A later row replaces an earlier one with its key. A failed one has a `failure`."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.runs: dict[str, Row] = {}
        self.rows: dict[Key, Row] = {}
        if path and path.exists():
            self.merge(path)

    def merge(self, path: Path) -> None:
        try:
            saved = json.loads(path.read_text(encoding="utf-8-sig"))
            if (saved["format"], saved["version"]) != (FORMAT, VERSION):
                raise ValueError(f"it is {saved['format']}, version {saved['version']}")
            for name, run in saved["runs"].items():
                self.add_run(name, run)
            for row in saved["rows"]:
                self.add(Key(*(row[field] for field in Key._fields)), row)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise SystemExit(f"{path} can't be read as {FORMAT} {VERSION}: {error!r}") from None

    def add_run(self, name: str, run: Row) -> None:
        if others := {other["gpu"] for other in self.runs.values()} - {run["gpu"]}:
            raise SystemExit(
                f"{self.path} holds times from {others.pop()}, which can't be mixed with "
                f"{run['gpu']}'s: give another --results"
            )
        self.runs[name] = run

    def add(self, key: Key, row: Row) -> None:
        self.rows[key] = key._asdict() | row

    def select(self, **fields: str) -> list[Row]:
        return [row for row in self.rows.values() if fields.items() <= row.items()]

    def save(self) -> None:
        if self.path is None:
            return
        head = json.dumps({"format": FORMAT, "version": VERSION, "runs": self.runs}, indent=1)
        # A line a row keeps the file short, and its history readable.
        rows = ",\n".join(map(json.dumps, self.rows.values()))
        replace_text(self.path, f'{head[:-2]},\n "rows": [\n{rows}\n]}}\n')


def replace_text(path: Path, text: str) -> None:
    """Writes aside and renames, so that an interrupted run loses nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{path.name}.{os.getpid()}")
    aside.write_text(text, encoding="utf-8")
    aside.replace(path)
