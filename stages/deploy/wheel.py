"""This installation of stagegraph as a wheel, so that a cluster runs the code that checked the jobs."""

from __future__ import annotations

import base64
import hashlib
import io
import re
import zipfile
from collections.abc import Collection
from importlib import metadata
from pathlib import Path

import stages

DISTRIBUTION = "stagegraph"
_WHEEL = f"Wheel-Version: 1.0\nGenerator: {DISTRIBUTION}\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def build_wheel() -> tuple[str, bytes]:
    """The wheel's name and bytes. Its version ends in a hash, since clusters cache wheels by version."""
    installed, package = metadata.distribution(DISTRIBUTION), Path(stages.__file__).parent
    files = {
        path.relative_to(package.parent).as_posix(): path.read_bytes()
        for path in sorted(package.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    description = installed.read_text("METADATA") or ""
    digest = hashlib.sha256((_record(files) + description).encode()).hexdigest()
    version = f"{installed.version.partition('+')[0]}+h{digest[:10]}"
    info = f"{DISTRIBUTION}-{version}.dist-info"
    description = re.sub(r"(?m)^Version: .*", f"Version: {version}", description, count=1)
    files[f"{info}/METADATA"] = description.encode()
    files[f"{info}/entry_points.txt"] = (installed.read_text("entry_points.txt") or "").encode()
    files[f"{info}/WHEEL"] = _WHEEL.encode()
    files[f"{info}/RECORD"] = f"{_record(files)}{info}/RECORD,,\n".encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return f"{DISTRIBUTION}-{version}-py3-none-any.whl", buffer.getvalue()


def requirements_of(extras: Collection[str]) -> list[str]:
    """What those extras add, which a wheel that is named by its path cannot ask for."""
    found = (
        re.fullmatch(r"(.+?) *; *extra == .(\w+).", line) for line in metadata.requires(DISTRIBUTION) or ()
    )
    return [match[1] for match in found if match and match[2] in extras]


def _record(files: dict[str, bytes]) -> str:
    def hashed(content: bytes) -> str:
        return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()

    return "".join(f"{name},sha256={hashed(content)},{len(content)}\n" for name, content in files.items())
