"""Points the files of the jobs at one folder, for `--files`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable


class Relocation:
    def __init__(self, folder: str, out: str) -> None:
        """`out` is the folder that holds each job's own."""
        self._present = os.listdir(folder) if os.path.isdir(folder) else []
        if not (os.path.isabs(folder) or "://" in folder):
            folder = os.path.relpath(folder, os.path.join(out, "job"))
        self._folder = folder.rstrip("/")
        self._spellings = {name.lower(): name for name in self._present}

    def path(self, path: str, with_defaults: Callable[[str], str]) -> str:
        def opened(match: re.Match[str]) -> str:
            """A parameter that holds a folder gives way, and one that is part of the name stays."""
            value = with_defaults(match[0])
            return value if re.search(r"[/\\]", value) else match[0]

        # A leading parameter with no default can only be the folder, if a name follows it.
        leading = re.match(r"\$\{\w+\}(?=[^.$_])", path)
        if leading and with_defaults(leading[0]) in ("", leading[0]):
            path = path[leading.end() :]
        path = re.sub(r"\$\{\w+\}", opened, path)
        name = re.split(r"[/\\]", path)[-1]
        # Windows ignores case, so two jobs, or a job and the disk, may spell one file in two ways.
        if re.match(r"[A-Za-z]:|\\\\", path) and name not in self._present:
            name = self._spellings.setdefault(name.lower(), name)
        return f"{self._folder}/{name}"
