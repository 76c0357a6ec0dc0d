"""Running many cases, and the fixed selection that makes a record."""

import importlib.util
import math
import platform
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import torch
from tqdm.auto import tqdm

from .cases import CASES
from .meters import reuse_freed_memory
from .record import Record, new_record
from .shapes import AWKWARD, KIB, MIB, REAL, Shapes, axes_of, size_name
from .timing import COMPILED, LIGER, Result, measure
from .whole import first_call_seconds, training_steps

SIZES = {"cpu": (256 * KIB, 8 * MIB, 64 * MIB), "cuda": (MIB, 256 * MIB, 1024 * MIB)}
COMPILED_SIZES = (
    8 * MIB,
    64 * MIB,
)  # compiling takes longer than all the timing, so a card's record has none


class Selection(NamedTuple):
    """Every combination of these is one measurement."""

    sizes: Sequence[int]
    families: Sequence[str] = ("standard",)
    cases: Sequence[str] = tuple(CASES)
    dtype: torch.dtype = torch.float32
    interface: str = "functional"
    compiled: bool = False


def run(device: str, selections: Sequence[Selection]) -> list[Result]:
    """Measure the selections, with a progress bar."""
    liger = {LIGER} if device == "cuda" and importlib.util.find_spec("liger_kernel") else set()
    work = [(s, *choice) for s in selections for choice in product(s.families, s.sizes, s.cases)]
    results = []
    with tqdm(work, leave=False, disable=None) as bar:
        for selection, family, size, case in bar:
            bar.set_description(f"{CASES[case].title}, {size_name(size)}")
            shapes = Shapes(size, family, selection.dtype, device)
            rivals = liger | ({COMPILED} if selection.compiled else set())
            results.append(measure(case, shapes, selection.interface, rivals))
    return [result for result in results if result is not None]


def real_shapes() -> list[Selection]:
    return [
        Selection([2 * math.prod(axes_of(family))], [family], [case], torch.bfloat16)
        for case, families in REAL.items()
        for family in families
    ]


def can_equalize_allocator(device: str) -> bool:
    return device == "cpu" and platform.libc_ver()[0] == "glibc"


def make_record(device: str) -> Record:
    """Everything that the book and the manual report for one device."""
    record, sizes = new_record(device), SIZES[device]
    record.training_steps = training_steps(device)
    if device == "cpu":
        record.first_call_seconds = first_call_seconds()
    if can_equalize_allocator(device):
        record.default_allocator = run(device, [Selection(sizes)])
        reuse_freed_memory()
        record.steps_with_reused_memory = training_steps(device)
    middle = sizes[1:2]
    selections = [Selection([size], compiled=size in COMPILED_SIZES) for size in sizes]
    if device == "cpu":
        selections += [Selection(sizes, interface="nn"), Selection(middle, AWKWARD)]
    else:
        record.real_shapes = run(device, real_shapes())
    record.results = run(device, [*selections, Selection(middle, dtype=torch.bfloat16)])
    return record
