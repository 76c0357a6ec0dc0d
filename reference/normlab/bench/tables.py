"""Results as Markdown tables, which read as well in a terminal."""

from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean

from .cases import CASES
from .record import Record
from .shapes import size_name
from .timing import COMPILED, EAGER, FUSED, LIGER, OURS, Result

ROW_CASES = ("layer_norm", "rms_norm", "ada_layer_norm")


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    cells = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines)
    return "\n".join("| " + " | ".join(line) + " |" for line in cells)


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"


def _memory(result: Result) -> float:
    return result.peak_bytes[OURS] / result.peak_bytes[EAGER]


def details(results: Sequence[Result]) -> str:
    """One line a result."""
    rivals = [rival for rival in (EAGER, COMPILED, LIGER) if any(rival in r.error for r in results)]
    header = ["Case", "Shape", OURS, *rivals, "Speed-up", "GB/s", "Of copy", "Peak MiB", "Of eager's"]
    rows = (
        [
            CASES[r.case].title + (", module" if r.interface == "nn" else ""),
            "x".join(map(str, r.shape)),
            *(
                duration(r.seconds[c]) if c in r.seconds else "failed" if c in r.error else ""
                for c in [OURS, *rivals]
            ),
            f"{r.speed_up():.2f}x",
            f"{r.rate / 1e9:.0f}",
            f"{r.rate / r.copy_rate:.0%}",
            f"{r.peak_bytes[OURS] / 2**20:.1f}",
            f"{_memory(r):.0%}",
        ]
        for r in results
    )
    return markdown(header, rows)


def _mean(ratios: Iterable[float]) -> str:
    values = list(ratios)
    return f"{geometric_mean(values):.2f}x" if values else ""


def _worst(results: Sequence[Result]) -> str:
    worst = min(results, key=Result.speed_up)
    return f"{worst.speed_up():.2f}x ({CASES[worst.case].title})"


def _grouped(results: Iterable[Result], key: Callable[[Result], str]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def overview(results: Sequence[Result]) -> str:
    """Geometric means of the speed-ups, one line for each kind of input."""

    def kind(r: Result) -> str:
        return f"{size_name(r.size)}, {r.family}, {r.dtype}" + (", modules" if r.interface == "nn" else "")

    columns: dict[str, Callable[[list[Result]], str]] = {
        "Against eager": lambda group: _mean(r.speed_up() for r in group),
        "Where torch is fused": lambda group: _mean(
            r.speed_up() for r in group if CASES[r.case].fused_in_torch
        ),
        "Against eager or compile": lambda group: _mean(
            r.speed_up(EAGER, COMPILED) for r in group if COMPILED in r.seconds
        ),
        "Against Liger": lambda group: _mean(r.speed_up(LIGER) for r in group if LIGER in r.seconds),
        "Worst against eager": _worst,
        "Most memory, of eager's": lambda group: f"{max(map(_memory, group)):.0%}",
    }
    groups = _grouped(results, kind)
    columns = {title: cell for title, cell in columns.items() if any(map(cell, groups.values()))}
    rows = ([name, *(cell(group) for cell in columns.values())] for name, group in groups.items())
    return markdown(["Inputs", *columns], rows)


def by_case(results: Sequence[Result]) -> str:
    """The speed-up over eager at each size, and the rest at the largest."""
    sizes = sorted({r.size for r in results})
    header = [
        "Case",
        *map(size_name, sizes),
        "Time",
        "GB/s",
        "Of copy",
        "Memory, of eager's",
        "Error",
        "Eager's error",
    ]
    rows = []
    for title, group in _grouped(
        sorted(results, key=lambda r: r.size), lambda r: CASES[r.case].title
    ).items():
        r = group[-1]
        cost = (
            duration(r.seconds[OURS]),
            f"{r.rate / 1e9:.0f}",
            f"{r.rate / r.copy_rate:.0%}",
            f"{_memory(r):.0%}",
        )
        errors = f"{r.error[OURS]:.0e}", f"{r.error[EAGER]:.0e}"
        rows.append([title, *(f"{each.speed_up():.2f}x" for each in group), *cost, *errors])
    return markdown(header, rows)


def row_bandwidth(results: Sequence[Result]) -> str:
    """The row kernels' share of copy bandwidth in each direction."""
    rows = (
        [
            f"{CASES[r.case].title}, {size_name(r.size)}",
            f"{2 * r.size / r.forward_seconds / r.copy_rate:.0%}",
            f"{3 * r.size / (r.seconds[OURS] - r.forward_seconds) / r.copy_rate:.0%}",
        ]
        for r in results
        if r.case in ROW_CASES and r.size == max(other.size for other in results)
    )
    return markdown(["Share of copy bandwidth", "Forward", "Backward"], rows)


def wall_and_device(results: Sequence[Result]) -> str:
    """A card's times with the host's work and without it."""
    gains = [(r.speed_up(), r.device_seconds[EAGER] / r.device_seconds[OURS]) for r in results]
    rows = [
        [CASES[r.case].title, r.family, duration(r.seconds[OURS]), duration(r.device_seconds[OURS])]
        + [f"{gain:.2f}x" for gain in pair]
        for r, pair in zip(results, gains, strict=True)
    ]
    header = ["Case", "Shape", "Wall", "Device", "Against eager, wall", "Against eager, device"]
    return markdown(header, [*rows, ["Mean", "", "", "", *map(_mean, zip(*gains, strict=True))]])


def whole_models(steps: dict[str, dict[str, float]]) -> str:
    rows = (
        [title, duration(s[EAGER]), *(f"{s[EAGER] / s[name]:.2f}x" for name in (OURS, FUSED))]
        for title, s in steps.items()
    )
    return markdown(["Training step", "torch", "Converted", "With `fuse=True`"], rows)


def manual_section(record: Record) -> str:
    """All of a record, as the manual shows it."""
    parts = [
        f"Measured on {record.setting()}.",
        overview(record.results),
        "Each case against eager, in float32. The last six columns are for the largest size.",
        by_case(record.standard()),
        row_bandwidth(record.standard()),
    ]
    if record.default_allocator:
        parts += ["With the default allocator:", overview(record.default_allocator)]
    if record.real_shapes:
        parts += ["Shapes of real models, in bfloat16:", wall_and_device(record.real_shapes)]
    if record.training_steps:
        parts += ["Whole models, with the default allocator:", whole_models(record.training_steps)]
    if record.steps_with_reused_memory:
        parts += ["With freed memory reused:", whole_models(record.steps_with_reused_memory)]
    if record.first_call_seconds is not None:
        parts.append(
            f"A first call from the disk cache takes {record.first_call_seconds:.2f} s, imports included."
        )
    return "\n\n".join(parts)
