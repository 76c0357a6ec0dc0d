"""An exercise's solution as text, and the edits that make other programs of it."""

import linecache
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from types import CodeType
from typing import Any

# A piece of the solution, or several that change together.
Text = str | tuple[str, ...]
# Old text and new.
Edit = tuple[tuple[str, str], ...]


class Every(str):
    """Text to replace wherever it occurs. Any other must occur exactly once."""


class Mismatch(ValueError):
    """An edit does not fit the code."""


def edit(old: Text, new: Text) -> Edit:
    """The edit that puts `new` for `old`."""
    if isinstance(old, str) and isinstance(new, str):
        return ((old, new),)
    if isinstance(old, str) or isinstance(new, str) or len(old) != len(new):
        raise Mismatch(f"{old!r} and {new!r} must have the same number of pieces.")
    return tuple(zip(old, new, strict=True))


@cache
def whole_words(text: str) -> re.Pattern[str]:
    """Finds `text`, but not as a part of a longer name or number."""
    before, after = (r"\b" if re.match(r"\w", end) else "" for end in (text[0], text[-1]))
    return re.compile(before + re.escape(text) + after)


def edited(code: str, *edits: Edit) -> str:
    """`code` with all the edits. Longer text is replaced first, so one can work within what another keeps."""
    result = code
    for old, new in sorted((pair for each in edits for pair in each), key=lambda pair: -len(pair[0])):
        count = len(whole_words(old).findall(code))
        if count == 0 or (count > 1 and not isinstance(old, Every)):
            raise Mismatch(f"{old!r} occurs {count} times in the solution. An edit needs it once, or Every.")
        result, count = whole_words(old).subn(new.replace("\\", r"\\"), result)
        if count == 0:
            raise Mismatch(f"Another edit has removed {old!r}.")
    return result


@dataclass(frozen=True)
class Solution:
    """The code of an answer cell, and the statement that imports each name which its file has."""

    code: str = ""
    imports: Mapping[str, str] = field(default_factory=dict)


def executed(code: str, imports: Mapping[str, str], path: str = "", **names: Any) -> dict[str, Any]:
    """What `code` defines. Only the imports that it uses are run, so NumPy's code never loads torch."""
    compiled, used = _compiled(code, path)
    # The drivers take a call into a module with this name for a call to the reference.
    names.setdefault("__name__", "normgrade.exercises.solution")
    names |= {name: _imported(statement)[name] for name, statement in imports.items() if name in used}
    exec(compiled, names)
    return names


def names_in(code: str) -> frozenset[str]:
    """The global names and the attributes that `code` uses."""
    return _compiled(code, "")[1]


@lru_cache(maxsize=4096)
def _compiled(code: str, path: str) -> tuple[CodeType, frozenset[str]]:
    def names(block: CodeType) -> Iterator[str]:
        yield from block.co_names
        yield from (name for inner in block.co_consts if isinstance(inner, CodeType) for name in names(inner))

    if not path:  # Triton reads a kernel's source
        path = f"<solution {hash(code):x}>"
        linecache.cache[path] = (len(code), None, code.splitlines(keepends=True), path)
    compiled = compile(code, path, "exec")
    return compiled, frozenset(names(compiled))


@cache
def _imported(statement: str) -> dict[str, Any]:
    names: dict[str, Any] = {}
    exec(statement, names)
    return names
