"""Regular expressions. Spark runs a user's as Java's, and here they are checked without a JVM."""

from __future__ import annotations

import re
import warnings

_TOKEN = re.compile(r"\\Q.*?(?:\\E|\Z)|\\[pPx]\{[^}]*\}|\\k<\w+>|\\c.|\\.|\(\?<\w+>|\(\?[a-zA-Z-]+[:)]", re.S)
_JAVA_ESCAPES = "QpPkczGhHRVXe"


def escaped(text: str) -> str:
    """A pattern for exactly this text, in Python, RE2 and Java alike."""
    return "".join(f"\\x{ord(c):02x}" if c.isascii() and not c.isalnum() else c for c in text)


def check_pattern(pattern: str) -> str:
    """The pattern, or `ValueError` with a cause and a fix."""
    if re.search(r"(?<!\\)\(\?P[<=]", pattern):
        raise ValueError("Spark takes Java's regular expressions\nwrite (?<name>...) for a named group")
    if re.search(r"\[:[a-z]+:\]\]", pattern):
        raise ValueError("Java would misread this POSIX class\nwrite \\p{Digit} for [[:digit:]], and so on")
    _groups(pattern)
    return pattern


def java_replacement(text: str, pattern: str) -> str:
    r"""A replacement in which only `\1` to `\9` are special. `ValueError` if the pattern lacks that group."""

    def spell(found: re.Match[str]) -> str:
        if found[1] and int(found[1]) > _groups(pattern):
            raise ValueError(f"the pattern has no group {found[1]}\nput the part to keep in brackets: (...)")
        return f"${found[1]}" if found[1] else f"\\{found[0]}"

    # Digits are escaped too, lest Java read one into a group's number.
    return re.sub(r"\\([1-9])|[\\$0-9]", spell, text)


def _groups(pattern: str) -> int:
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(_TOKEN.sub(_for_python, pattern)).groups
    except (re.error, OverflowError, RecursionError) as error:
        cause = getattr(error, "msg", "it is too large")
        fix = "put a backslash before a bracket or other sign that stands for itself"
        raise ValueError(f"not a regular expression: {cause}\n{fix}") from None


def _for_python(token: re.Match[str]) -> str:
    """A stand-in of the same shape for what only Java has."""
    text = token[0]
    if text.startswith("(?<"):
        return "("
    if text.startswith("(?"):
        return "(?:" if text.endswith(":") else ""
    if text.startswith("\\x{"):
        return re.escape(chr(int(text[3:-1], 16)))
    return "x" if text[1] in _JAVA_ESCAPES else text
