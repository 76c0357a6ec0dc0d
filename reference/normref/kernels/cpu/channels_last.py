"""Channels-last layers, where memory is a matrix with one column a channel.

A task is a run of rows. Each lane follows its own column, so the sums and coefficients sit in small
tables. Narrow rows are joined into lines of `job.period` values that fill whole vectors; column j of a
line belongs to channel j % channels.
"""

from .channel_statistics import APPLY, MEASURE, Job, depends_on_x, output, prefetch_output, upstream
from .channel_tables import (
    HIGH,
    LINEAR,
    MEAN,
    PRODUCT,
    ROUNDED_SCALE,
    Part,
    coefficients,
    fill,
    get,
    part_of,
    pool_channels,
    put,
    recall_forward,
    record_gradient_sums,
    record_sums,
    settle_backward,
    settle_forward,
    spread_groups,
    tabulate_origins,
    wide,
)
from .launch import Floats, Vector, compiled
from .memory import at, given, load, prefetch, store, within
from .vectors import LANES, widen, zeros

TILE_VALUES = 4096  # in a tile, whose sums stay in registers between two visits to the tables
AHEAD = 1024


@compiled
def look_up(job: Job, part: Part, table: int, column: int) -> tuple[Vector, Vector, Vector]:
    """The coefficients in three adjacent tables."""
    values = coefficients(job, part, table)
    return get(values, column), get(values, column + job.columns), get(values, column + 2 * job.columns)


@compiled
def repeat_along_line(job: Job, table: Floats, tables: int) -> None:
    for first in range(0, tables * job.columns, job.columns):
        for column in range(first + job.channels, first + job.period):
            table[column] = table[column - job.channels]


@compiled
def clear_sums(job: Job, part: Part) -> None:
    fill(wide(job, part, LINEAR), 0, 2 * job.columns, 0.0)


@compiled
def add_to_sums(job: Job, part: Part, column: int, linear: Vector, product: Vector) -> None:
    linears, products = wide(job, part, LINEAR), wide(job, part, PRODUCT)
    put(linears, column, get(linears, column) + linear)
    put(products, column, get(products, column) + product)


@compiled
def fold_sums(job: Job, part: Part) -> None:
    """From the columns of a line to the channels."""
    linears, products = wide(job, part, LINEAR), wide(job, part, PRODUCT)
    for column in range(job.period - 1, job.channels - 1, -1):
        linears[column - job.channels] += linears[column]
        products[column - job.channels] += products[column]


@compiled
def clear_padding(job: Job, start: int, stop: int) -> None:
    for i in range(start, stop, LANES):
        store(job.output, i, stop, zeros(), job.streaming)


@compiled
def segments(job: Job) -> int:
    """A batch is one run of rows, unless padding interrupts it after every sample."""
    return job.pooled_samples if given(job.lengths) else 1


@compiled
def span(job: Job, batch: int, segment: int, piece: int) -> tuple[int, int, int]:
    """Where a piece of a segment starts, where its real values stop, and where its padding stops."""
    rows = job.pooled_samples * job.positions
    first, last = rows * piece // job.pieces, rows * (piece + 1) // job.pieces
    real = last
    if given(job.lengths):
        top = segment * job.positions
        first, last = max(first, top), min(last, top + job.positions)
        real = max(first, min(last, top + job.lengths[segment]))
    base = batch * rows
    return (base + first) * job.channels, (base + real) * job.channels, (base + last) * job.channels


@compiled
def first_real_row(job: Job, batch: int) -> int:
    sample = batch * job.pooled_samples
    while given(job.lengths) and job.lengths[sample] == 0:
        sample += 1
    return sample * job.positions * job.channels


@compiled
def tile_at(job: Job, top: int, stop: int) -> tuple[int, int, int]:
    """The lines of the tile that begins at `top`, their width, and where to prefetch from.

    A ragged last line is a tile of its own. A tile is walked column by column, which the processor
    cannot foresee, so the next one is prefetched in the order of memory.
    """
    lines = max(8, min(32, TILE_VALUES // job.period))
    tile = lines * job.period
    ahead = top + max(tile, AHEAD)
    if top + tile <= stop:
        return lines, job.period, ahead
    return max(1, (stop - top) // job.period), min(job.period, stop - top), ahead


@compiled
def measure_forward(job: Job, part: Part, top: int, stop: int) -> None:
    while top < stop:
        lines, width, ahead = tile_at(job, top, stop)
        for column in range(0, width, LANES):
            origin = get(wide(job, part, MEAN), column)
            linear = square = widen(zeros())
            for line in range(lines):
                prefetch(job.x, ahead + column * lines + line * LANES)
                x = load(at(job.x, top + line * job.period), column, width)
                distance = within(widen(x) - origin, column, width)
                linear += distance
                square += distance * distance
            add_to_sums(job, part, column, linear, square)
        top += lines * width


@compiled
def apply_forward(job: Job, part: Part, start: int, stop: int) -> None:
    for line in range(start, stop, job.period):
        x, y, width = at(job.x, line), at(job.output, line), min(job.period, stop - line)
        for column in range(0, width, LANES):
            prefetch(x, column + AHEAD)
            prefetch_output(job, line + column + AHEAD)
            high, gain, shift = look_up(job, part, HIGH, column)
            store(y, column, width, output(job, load(x, column, width), high, gain, shift), job.streaming)


@compiled
def forward(job: Job, task: int, worker: int) -> None:
    part = part_of(job, task, worker)
    if job.steps & MEASURE:
        tabulate_origins(job, part, first_real_row(job, part.batch))
        spread_groups(job, wide(job, part, MEAN))
        repeat_along_line(job, wide(job, part, MEAN), 1)
        clear_sums(job, part)
        for segment in range(segments(job)):
            start, stop, _ = span(job, part.batch, segment, part.piece)
            measure_forward(job, part, start, stop)
        fold_sums(job, part)
        pool_channels(job, wide(job, part, LINEAR))
        pool_channels(job, wide(job, part, PRODUCT))
        record_sums(job, part)
    if job.steps & APPLY:
        if not job.fixed:
            tabulate_origins(job, part, first_real_row(job, part.batch))
        settle_forward(job, part)
        repeat_along_line(job, coefficients(job, part, HIGH), 3)
        for segment in range(segments(job) if given(job.output) else 0):
            start, stop, end = span(job, part.batch, segment, part.piece)
            apply_forward(job, part, start, stop)
            clear_padding(job, stop, end)


@compiled
def store_gradient(
    job: Job, part: Part, line: int, column: int, width: int, distance: Vector, dx: Vector
) -> None:
    """Store dx, given its part that does not pass through the statistics."""
    if depends_on_x(job):
        scale, slope, level = look_up(job, part, ROUNDED_SCALE, column)
        dx += distance * scale * slope + level
    store(at(job.output, line), column, width, dx, job.streaming)


@compiled
def measure_backward(job: Job, part: Part, top: int, stop: int) -> None:
    while top < stop:
        lines, width, ahead = tile_at(job, top, stop)
        for column in range(0, width, LANES):
            high, gain, shift = look_up(job, part, HIGH, column)
            linear = product = zeros()
            for line in range(lines):
                prefetch(job.x, ahead + column * lines + line * LANES)
                prefetch(job.dy, ahead + column * lines + line * LANES)
                start = top + line * job.period
                distance = within(load(at(job.x, start), column, width) - high, column, width)
                dy = upstream(job, load(at(job.dy, start), column, width), distance, gain, shift)
                linear += dy
                product += dy * distance
                if job.fixed and job.steps & APPLY:
                    prefetch_output(job, ahead + column * lines + line * LANES)
                    store_gradient(job, part, start, column, width, distance, dy * gain)
            add_to_sums(job, part, column, widen(linear), widen(product))
        top += lines * width


@compiled
def apply_backward(job: Job, part: Part, start: int, stop: int) -> None:
    for line in range(start, stop, job.period):
        x, dy, width = at(job.x, line), at(job.dy, line), min(job.period, stop - line)
        for column in range(0, width, LANES):
            prefetch(x, column + AHEAD)
            prefetch(dy, column + AHEAD)
            prefetch_output(job, line + column + AHEAD)
            high, gain, shift = look_up(job, part, HIGH, column)
            distance = load(x, column, width) - high
            dx = upstream(job, load(dy, column, width), distance, gain, shift) * gain
            store_gradient(job, part, line, column, width, distance, dx)


@compiled
def tabulate_corrections(job: Job, part: Part) -> None:
    settle_backward(job, part)
    repeat_along_line(job, coefficients(job, part, ROUNDED_SCALE), 3)


@compiled
def backward(job: Job, task: int, worker: int) -> None:
    """With fixed statistics dx waits for no sums, so a pass that measures also stores it."""
    part = part_of(job, task, worker)
    recall_forward(job, part)
    repeat_along_line(job, coefficients(job, part, HIGH), 3)
    if job.fixed:
        tabulate_corrections(job, part)
    if job.steps & MEASURE:
        clear_sums(job, part)
        for segment in range(segments(job)):
            start, stop, _ = span(job, part.batch, segment, part.piece)
            measure_backward(job, part, start, stop)
        fold_sums(job, part)
        record_gradient_sums(job, part)
    if job.steps & APPLY:
        if not job.fixed:
            tabulate_corrections(job, part)
        for segment in range(segments(job)):
            start, stop, end = span(job, part.batch, segment, part.piece)
            if not (job.fixed and job.steps & MEASURE):
                apply_backward(job, part, start, stop)
            clear_padding(job, stop, end)
