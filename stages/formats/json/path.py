"""Paths into a JSON document, such as `geometry.coordinates[0]` or `prices["bid.max"]`."""

from __future__ import annotations

import json
import re

Path = tuple[str | int, ...]
"""The keys and array positions that lead from a document's root."""

_STRING = r'"(?:[^"\\]|\\.)*"'
_BARE = r"""[^.\[\]"]+"""
_STEP = re.compile(
    rf"""\.?\[(?:(?P<index>\d{{1,15}})|(?P<bracketed>{_STRING})|'(?P<single>[^']*)')\]"""
    rf"|\.(?:(?P<quoted>{_STRING})|(?P<bare>{_BARE}))"
)


def parse_path(text: str) -> Path:
    """The steps of a path. `$` is the root, and may be left out before a key."""
    rest = text[1:] if re.match(r"\$($|[.\[])", text) else f".{text}"
    steps: list[str | int] = []
    at = 0
    while at < len(rest):
        step = _STEP.match(rest, at)
        if not step:
            if re.search(r"\[\*?\]", text):
                raise ValueError(f"{text} has no position in its brackets\nname the array under explode")
            raise ValueError(f'{text} is not a path\nwrite, for example: a.b[0], or a["odd.key"]')
        if step["index"]:
            steps.append(int(step["index"]))
        elif quoted := step["bracketed"] or step["quoted"]:
            steps.append(json.loads(quoted))
        else:
            steps.append(step["bare"] or step["single"])
        at = step.end()
    return tuple(steps)


def spell(path: Path) -> str:
    """The text that `parse_path` reads as `path`."""
    parts = [
        f".{step}"
        if isinstance(step, str) and re.fullmatch(_BARE, step) and step != "$"
        else f"[{json.dumps(step, ensure_ascii=False)}]"
        for step in path
    ]
    return "".join(parts).removeprefix(".") or "$"


def begins_with(path: Path, prefix: Path) -> bool:
    return path[: len(prefix)] == prefix
