"""The tables of a channels-last task, which have a column for each channel.

They are filled a vector at a time, since on small maps a channel's coefficients cost as much as its values.
"""

from typing import NamedTuple

from .channel_statistics import (
    Job,
    affine,
    correction,
    origin_at,
    parameters_of,
    product_with_xhat,
    scale_for,
    statistics_of,
    sums_index,
)
from .launch import Doubles, Floats, Vector, compiled
from .memory import as_floats_at, at, given, load, store
from .moments import moments_from
from .vectors import LANES, interleave, narrow, separate, total, widen, zeros

MEAN, SCALE, LINEAR, PRODUCT = range(4)  # the float64 tables
HIGH, GAIN, SHIFT, ROUNDED_SCALE, SLOPE, LEVEL = range(6)  # the float32 ones
SCRATCH_PER_COLUMN = 4 + 6 // 2


class Part(NamedTuple):
    """A task's share of the work, and its worker's tables."""

    batch: int
    piece: int
    tables: Doubles


@compiled
def part_of(job: Job, task: int, worker: int) -> Part:
    return Part(
        task // job.pieces, task % job.pieces, at(job.scratch, worker * SCRATCH_PER_COLUMN * job.columns)
    )


@compiled
def wide(job: Job, part: Part, table: int) -> Doubles:
    return at(part.tables, table * job.columns)


@compiled
def coefficients(job: Job, part: Part, table: int) -> Floats:
    return at(as_floats_at(part.tables, 4 * job.columns), table * job.columns)


@compiled
def get(table: Doubles, column: int) -> Vector:
    return load(table, column, column + LANES)


@compiled
def put(table: Doubles, column: int, vector: Vector) -> None:
    store(table, column, column + LANES, vector)


@compiled
def fill(table: Doubles, start: int, stop: int, value: float) -> None:
    for i in range(start, stop, LANES):
        store(table, i, stop, widen(zeros()) + value)


@compiled
def spread_groups(job: Job, table: Doubles) -> None:
    """From a column for each group to one for each channel."""
    size = job.pooled_channels
    for group in range(job.groups - 1 if size > 1 else -1, -1, -1):
        fill(table, group * size, (group + 1) * size, table[group])


@compiled
def pool_channels(job: Job, table: Doubles) -> None:
    """From a column for each channel to the sum for each group."""
    size = job.pooled_channels
    for group in range(job.groups if size > 1 else 0):
        sums = widen(zeros())
        for i in range(group * size, (group + 1) * size, LANES):
            sums += load(table, i, (group + 1) * size)
        table[group] = total(sums)


@compiled
def parameter(job: Job, part: Part, values: Floats, column: int, default: float) -> Vector:
    if not given(values):
        return widen(zeros()) + default
    return widen(load(parameters_of(job, values, part.batch), column, job.channels))


@compiled
def tabulate_origins(job: Job, part: Part, row: int) -> None:
    """Until a group's mean is known, its first value stands in for it."""
    origins = wide(job, part, MEAN)
    for group in range(job.groups):
        origins[group] = origin_at(job, row + group * job.pooled_channels)


@compiled
def record_sums(job: Job, part: Part) -> None:
    """Store each group's sums of x - origin and of its square."""
    sums = at(job.sums, sums_index(job, part.batch, part.piece))
    for i in range(0, job.groups, LANES):
        store(sums, i, job.groups, get(wide(job, part, LINEAR), i))
        store(at(sums, job.channels), i, job.groups, get(wide(job, part, PRODUCT), i))


@compiled
def measured_moments(job: Job, part: Part, column: int) -> tuple[Vector, Vector]:
    """The mean and the variance, from the sums of all pieces."""
    linear = square = widen(zeros())
    for piece in range(job.pieces):
        sums = at(job.sums, sums_index(job, part.batch, piece))
        linear += load(sums, column, job.groups)
        square += load(at(sums, job.channels), column, job.groups)
    return moments_from(get(wide(job, part, MEAN), column), linear, square, job.pooled_values, job.centred)


@compiled
def tabulate_moments(job: Job, part: Part, column: int, mean: Vector, variance: Vector) -> None:
    put(wide(job, part, MEAN), column, mean)
    put(wide(job, part, SCALE), column, scale_for(job, variance))


@compiled
def moments_at(job: Job, part: Part, column: int) -> tuple[Vector, Vector]:
    return get(wide(job, part, MEAN), column), get(wide(job, part, SCALE), column)


@compiled
def tabulate_affine(job: Job, part: Part) -> None:
    """From each group's mean and scale to each channel's `affine`."""
    spread_groups(job, wide(job, part, MEAN))
    spread_groups(job, wide(job, part, SCALE))
    for i in range(0, job.channels, LANES):
        mean, scale = moments_at(job, part, i)
        weight, bias = parameter(job, part, job.weight, i, 1.0), parameter(job, part, job.bias, i, 0.0)
        high, gain, shift = affine(mean, scale, weight, bias)
        put(coefficients(job, part, HIGH), i, high)
        put(coefficients(job, part, GAIN), i, narrow(gain))
        put(coefficients(job, part, SHIFT), i, narrow(shift))


@compiled
def settle_forward(job: Job, part: Part) -> None:
    """From the origins and the sums to the coefficients. The first piece records the statistics."""
    statistics = statistics_of(job, part.batch)
    for i in range(0, job.groups, LANES):
        if job.fixed:
            mean = parameter(job, part, job.fixed_mean, i, 0.0)
            variance = parameter(job, part, job.fixed_variance, i, 1.0)
        else:
            mean, variance = measured_moments(job, part, i)
        tabulate_moments(job, part, i, mean, variance)
        if part.piece == 0:
            first, second = interleave(mean, variance)
            store(statistics, 2 * i, 2 * job.groups, first)
            store(statistics, 2 * i + LANES, 2 * job.groups, second)
    tabulate_affine(job, part)


@compiled
def recall_forward(job: Job, part: Part) -> None:
    """The coefficients that the forward pass used."""
    statistics, stop = statistics_of(job, part.batch), 2 * job.groups
    for i in range(0, job.groups, LANES):
        mean, variance = separate(load(statistics, 2 * i, stop), load(statistics, 2 * i + LANES, stop))
        tabulate_moments(job, part, i, mean, variance)
    tabulate_affine(job, part)


@compiled
def record_gradient_sums(job: Job, part: Part) -> None:
    """Store each channel's sums of dy * xhat and of dy, given those of dy and of dy * (x - high)."""
    sums = at(job.block_sums, sums_index(job, part.batch, part.piece))
    for i in range(0, job.channels, LANES):
        linear, (mean, scale) = get(wide(job, part, LINEAR), i), moments_at(job, part, i)
        product = product_with_xhat(linear, get(wide(job, part, PRODUCT), i), mean, scale)
        store(sums, i, job.channels, narrow(product))
        store(at(sums, job.channels), i, job.channels, narrow(linear))


@compiled
def pool_gradient_sums(job: Job, part: Part, table: Doubles, which: int) -> None:
    """Give each channel its statistic's total of one of those sums, with dy * weight in the place of dy."""
    for i in range(0, job.channels, LANES):
        sums = widen(zeros())
        for piece in range(job.pieces):
            first = sums_index(job, part.batch, piece) + which * job.channels
            sums += widen(load(at(job.block_sums, first), i, job.channels))
        put(table, i, sums * parameter(job, part, job.weight, i, 1.0))
    pool_channels(job, table)
    spread_groups(job, table)


@compiled
def settle_backward(job: Job, part: Part) -> None:
    """Each channel's `correction`."""
    products, linears = wide(job, part, PRODUCT), wide(job, part, LINEAR)
    if not job.fixed:
        pool_gradient_sums(job, part, products, 0)
        pool_gradient_sums(job, part, linears, 1)
    for i in range(0, job.channels, LANES):
        mean, scale = moments_at(job, part, i)
        if job.fixed:
            slope, level = parameter(job, part, job.slope, i, 0.0), widen(zeros())
        else:
            slope, level = correction(job, get(linears, i), get(products, i), mean, scale)
        put(coefficients(job, part, ROUNDED_SCALE), i, narrow(scale))
        put(coefficients(job, part, SLOPE), i, narrow(slope))
        put(coefficients(job, part, LEVEL), i, narrow(level))
