"""The checkout's own files, and the examples in its manual."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, holding):
    return [
        pytest.param(found[1], id=f"{page.name}:{page.read_text().count(chr(10), 0, found.start()) + 1}")
        for page in PAGES
        for found in re.finditer(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
        if re.search(holding, found[1], re.M)
    ]
