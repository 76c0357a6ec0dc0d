"""Turning Python functions into machine code with Numba, and keeping that code on disk."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

# Numba's disk cache watches only the file that defines a function, so its entries are named after all.
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:12]


def callback(function: Callable[..., Any], name: str, signature: Any) -> Any:
    """`function`, compiled so that C can call it. `name` tells it from all others in the cache."""
    function.__qualname__ = f"{name}_{_SOURCES}"
    try:
        return numba.cfunc(signature, cache=True, error_model="numpy")(function)
    except Exception:  # a cache that is read-only, full or damaged; any other error comes again
        with contextlib.suppress(Exception):
            FunctionCache(function).flush()  # or a damaged entry would cost every later process a compilation
        return numba.cfunc(signature, error_model="numpy")(function)
