"""Channels-last layers, where memory is a matrix with one column a channel.

A task is a run of rows. Each lane follows its own column, so the sums and coefficients sit in small
tables. Narrow rows are joined into lines of `job.period` values that fill whole vectors; column j of a
line belongs to channel j % channels.
"""

from .channel_statistics import (
    APPLY,
    MEASURE,
    Job,
    affine,
    channels_of,
    correction,
    depends_on_x,
    origin_at,
    output,
    prefetch_output,
    record_gradient_sums,
    recorded_moments,
    settle_moments,
    sums_index,
    upstream,
)
from .launch import Doubles, Floats, Vector, compiled
from .memory import as_floats_at, at, given, load, prefetch, store, within
from .vectors import LANES, widen, zeros

TILE_VALUES = 4096  # in a tile, whose sums stay in registers between two visits to the tables
AHEAD = 1024
HIGH, GAIN, SHIFT, SCALE, SLOPE, LEVEL = range(6)
SCRATCH_PER_COLUMN = 5  # in float64: two sums, and six float32 coefficients


@compiled
def workspace(job: Job, worker: int) -> tuple[Doubles, Floats]:
    """A worker's own sums, (2, period), and tables, (6, period)."""
    sums = at(job.scratch, worker * SCRATCH_PER_COLUMN * (job.period + LANES))
    return sums, as_floats_at(sums, 2 * job.period)


@compiled
def tabulate(job: Job, tables: Floats, table: int, channel: int, value: float) -> None:
    tables[table * job.period + channel] = value
    while job.looped and (channel := channel + job.channels) < job.period:
        tables[table * job.period + channel] = value


@compiled
def look_up(job: Job, tables: Floats, table: int, column: int) -> Vector:
    return load(at(tables, table * job.period), column, job.period)


@compiled
def look_up_affine(job: Job, tables: Floats, column: int) -> tuple[Vector, Vector, Vector]:
    return (
        look_up(job, tables, HIGH, column),
        look_up(job, tables, GAIN, column),
        look_up(job, tables, SHIFT, column),
    )


@compiled
def tabulate_affine(job: Job, tables: Floats, batch: int, group: int, mean: float, scale: float) -> None:
    for channel in channels_of(job, group):
        high, gain, shift = affine(job, batch, channel, mean, scale)
        tabulate(job, tables, HIGH, channel, high)
        tabulate(job, tables, GAIN, channel, gain)
        tabulate(job, tables, SHIFT, channel, shift)


@compiled
def clear(values: Floats, start: int, stop: int, zero: Vector, streaming: bool = False) -> None:
    for i in range(start, stop, LANES):
        store(values, i, stop, zero, streaming)


@compiled
def add_to_sums(job: Job, sums: Doubles, column: int, first: Vector, second: Vector) -> None:
    period, seconds = job.period, at(sums, job.period)
    store(sums, column, period, load(sums, column, period) + first)
    store(seconds, column, period, load(seconds, column, period) + second)


@compiled
def channel_sums(job: Job, sums: Doubles, channel: int) -> tuple[float, float]:
    first, second = sums[channel], sums[job.period + channel]
    while job.looped and (channel := channel + job.channels) < job.period:
        first += sums[channel]
        second += sums[job.period + channel]
    return first, second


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
def measure_forward(job: Job, top: int, stop: int, sums: Doubles, tables: Floats) -> None:
    while top < stop:
        lines, width, ahead = tile_at(job, top, stop)
        for column in range(0, width, LANES):
            origin = widen(look_up(job, tables, HIGH, column))
            linear = square = widen(zeros())
            for line in range(lines):
                prefetch(job.x, ahead + column * lines + line * LANES)
                x = load(at(job.x, top + line * job.period), column, width)
                distance = within(widen(x) - origin, column, width)
                linear += distance
                square += distance * distance
            add_to_sums(job, sums, column, linear, square)
        top += lines * width


@compiled
def apply_forward(job: Job, top: int, stop: int, tables: Floats) -> None:
    while top < stop:
        lines, width, ahead = tile_at(job, top, stop)
        for column in range(0, width, LANES):
            high, gain, shift = look_up_affine(job, tables, column)
            for line in range(lines):
                prefetch(job.x, ahead + column * lines + line * LANES)
                prefetch_output(job, ahead + column * lines + line * LANES)
                start = top + line * job.period
                y = output(job, load(at(job.x, start), column, width), high, gain, shift)
                store(at(job.output, start), column, width, y, job.streaming)
        top += lines * width


@compiled
def forward(job: Job, task: int, worker: int) -> None:
    batch, piece = divmod(task, job.pieces)
    sums, tables = workspace(job, worker)
    first_row = first_real_row(job, batch)
    if job.steps & MEASURE:
        clear(sums, 0, 2 * job.period, widen(zeros()))
        for group in range(job.groups):
            for channel in channels_of(job, group):
                tabulate(job, tables, HIGH, channel, origin_at(job, first_row + group * job.pooled_channels))
        for segment in range(segments(job)):
            start, stop, _ = span(job, batch, segment, piece)
            measure_forward(job, start, stop, sums, tables)
        for group in range(job.groups):
            linear = square = 0.0
            for channel in channels_of(job, group):
                first, second = channel_sums(job, sums, channel)
                linear, square = linear + first, square + second
            index = sums_index(job, batch, piece, group)
            job.sums[index], job.sums[index + job.channels] = linear, square
    if job.steps & APPLY:
        for group in range(job.groups):
            origin = origin_at(job, first_row + group * job.pooled_channels)
            mean, scale = settle_moments(job, batch, group, piece, origin)
            tabulate_affine(job, tables, batch, group, mean, scale)
        for segment in range(segments(job) if given(job.output) else 0):
            start, stop, end = span(job, batch, segment, piece)
            apply_forward(job, start, stop, tables)
            clear(job.output, stop, end, zeros(), job.streaming)


@compiled
def measure_backward(job: Job, top: int, stop: int, sums: Doubles, tables: Floats) -> None:
    while top < stop:
        lines, width, ahead = tile_at(job, top, stop)
        for column in range(0, width, LANES):
            high, gain, shift = look_up_affine(job, tables, column)
            linear = product = zeros()
            for line in range(lines):
                prefetch(job.x, ahead + column * lines + line * LANES)
                prefetch(job.dy, ahead + column * lines + line * LANES)
                start = top + line * job.period
                distance = within(load(at(job.x, start), column, width) - high, column, width)
                dy = upstream(job, load(at(job.dy, start), column, width), distance, gain, shift)
                linear += dy
                product += dy * distance
            add_to_sums(job, sums, column, widen(linear), widen(product))
        top += lines * width


@compiled
def apply_backward(job: Job, top: int, stop: int, tables: Floats) -> None:
    while top < stop:
        lines, width, ahead = tile_at(job, top, stop)
        for column in range(0, width, LANES):
            high, gain, shift = look_up_affine(job, tables, column)
            scale, slope = look_up(job, tables, SCALE, column), look_up(job, tables, SLOPE, column)
            level = look_up(job, tables, LEVEL, column)
            for line in range(lines):
                prefetch(job.x, ahead + column * lines + line * LANES)
                prefetch(job.dy, ahead + column * lines + line * LANES)
                prefetch_output(job, ahead + column * lines + line * LANES)
                start = top + line * job.period
                distance = load(at(job.x, start), column, width) - high
                dx = upstream(job, load(at(job.dy, start), column, width), distance, gain, shift) * gain
                if depends_on_x(job):
                    dx += distance * scale * slope + level
                store(at(job.output, start), column, width, dx, job.streaming)
        top += lines * width


@compiled
def backward(job: Job, task: int, worker: int) -> None:
    batch, piece = divmod(task, job.pieces)
    sums, tables = workspace(job, worker)
    for group in range(job.groups):
        mean, scale = recorded_moments(job, batch, group)
        tabulate_affine(job, tables, batch, group, mean, scale)
    if job.steps & MEASURE:
        clear(sums, 0, 2 * job.period, widen(zeros()))
        for segment in range(segments(job)):
            start, stop, _ = span(job, batch, segment, piece)
            measure_backward(job, start, stop, sums, tables)
        for group in range(job.groups):
            mean, scale = recorded_moments(job, batch, group)
            for channel in channels_of(job, group):
                linear, product = channel_sums(job, sums, channel)
                record_gradient_sums(
                    job, sums_index(job, batch, piece, channel), linear, product, mean, scale
                )
    if job.steps & APPLY:
        for group in range(job.groups):
            mean, scale = recorded_moments(job, batch, group)
            slope, level = correction(job, batch, group, mean, scale)
            for channel in channels_of(job, group):
                tabulate(job, tables, SCALE, channel, scale)
                tabulate(job, tables, SLOPE, channel, slope)
                tabulate(job, tables, LEVEL, channel, level)
        for segment in range(segments(job)):
            start, stop, end = span(job, batch, segment, piece)
            apply_backward(job, start, stop, tables)
            clear(job.output, stop, end, zeros(), job.streaming)
