"""What the kernels of both layouts share: the job, and the step from sums to each channel's coefficients.

Both directions first MEASURE two sums a group or channel, and then APPLY a map whose coefficients
come from those sums. When a statistic is too large for one task it is cut into pieces, and all pieces
are measured before any is applied. In between, a task works on tables with a column for each of its
channels, a vector at a time: on small maps a channel's coefficients cost as much as its values.
"""

from typing import NamedTuple

from .elementary import activate, activate_backward
from .launch import Doubles, Floats, Integers, Pinned, Values, Vector, compiled
from .memory import as_floats_at, at, given, load, prefetch, read, store
from .vectors import LANES, interleave, narrow, separate, sqrt, total, where_at_most, widen, zeros

MEASURE, APPLY = 1, 2
MEAN, SCALE, LINEAR, PRODUCT = range(4)  # the float64 tables
HIGH, GAIN, SHIFT, ROUNDED_SCALE, SLOPE, LEVEL = range(6)  # the float32 ones
SCRATCH_PER_COLUMN = 4 + 6 // 2


class Job(NamedTuple):
    steps: int
    x: Values
    weight: Floats
    bias: Floats
    lengths: Integers
    statistics: Doubles  # (batches, groups, 2): the mean and the variance
    output: Values  # y, or dx
    sums: Doubles  # forward, shaped like `block_sums`: each group's, of x - origin, then of its square
    fixed_mean: Floats
    fixed_variance: Floats
    dy: Values
    block_sums: Floats  # backward, (batches, pieces, 2, channels): of dy * xhat, then of dy
    slope: Floats
    fixed: Pinned[bool]
    scratch: Doubles
    columns: int  # in a table: a multiple of LANES
    period: int  # channels last: the values in a line
    breadth: int  # the groups in a task
    pieces: int
    streaming: bool
    realigned: Pinned[bool]  # channels first: streamed planes start inside a cache line
    shared: bool  # whether all batches use the first one's statistics
    batches: int
    groups: int
    samples: int
    channels: int
    positions: int
    channels_last: bool
    pooled_samples: int
    pooled_channels: int
    pooled_values: int
    eps: float
    activation: Pinned[int]
    centred: bool
    per_batch: bool
    unit_length: Pinned[bool]


class Part(NamedTuple):
    """A task's share of the work. Column 0 of its tables is its first group, or its first channel."""

    batch: int
    piece: int
    first_group: int
    groups: int
    first_channel: int
    channels: int
    tables: Doubles


@compiled
def part_of(job: Job, task: int, worker: int) -> Part:
    unit, piece = divmod(task, job.pieces)
    batch, strip = divmod(unit, -(-job.groups // job.breadth))
    first = strip * job.breadth
    groups, tables = min(job.breadth, job.groups - first), worker * SCRATCH_PER_COLUMN * job.columns
    channels = first * job.pooled_channels, groups * job.pooled_channels
    return Part(batch, piece, first, groups, channels[0], channels[1], at(job.scratch, tables))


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
def spread_groups(job: Job, part: Part, table: Doubles) -> None:
    """From a column for each group to one for each channel."""
    size = job.pooled_channels
    for group in range(part.groups - 1 if size > 1 else -1, -1, -1):
        fill(table, group * size, (group + 1) * size, table[group])


@compiled
def pool_channels(job: Job, part: Part, table: Doubles) -> None:
    """From a column for each channel to the sum for each group."""
    size = job.pooled_channels
    for group in range(part.groups if size > 1 else 0):
        sums = widen(zeros())
        for i in range(group * size, (group + 1) * size, LANES):
            sums += load(table, i, (group + 1) * size)
        table[group] = total(sums)


@compiled
def parameter(job: Job, part: Part, values: Floats, column: int, default: float) -> Vector:
    if not given(values):
        return widen(zeros()) + default
    first = part.first_channel + (part.batch * job.channels if job.per_batch else 0)
    return widen(load(at(values, first), column, part.channels))


@compiled
def sums_index(job: Job, part: Part, piece: int) -> int:
    """Where a piece's first sums are. The second ones are `job.channels` further on."""
    return (part.batch * job.pieces + piece) * 2 * job.channels


@compiled
def statistics_of(job: Job, part: Part) -> Doubles:
    return at(job.statistics, 2 * (part.first_group + (0 if job.shared else part.batch * job.groups)))


@compiled
def tabulate_origins(job: Job, part: Part, start: int, step: int) -> None:
    """Until a group's mean is known, its first value stands in for it."""
    origins = wide(job, part, MEAN)
    for group in range(part.groups):
        origins[group] = read(job.x, start + group * step) if job.centred else 0.0


@compiled
def record_sums(job: Job, part: Part) -> None:
    """Store each group's sums of x - origin and of its square."""
    sums = at(job.sums, sums_index(job, part, part.piece) + part.first_group)
    for i in range(0, part.groups, LANES):
        store(sums, i, part.groups, get(wide(job, part, LINEAR), i))
        store(at(sums, job.channels), i, part.groups, get(wide(job, part, PRODUCT), i))


@compiled
def measured_moments(job: Job, part: Part, column: int) -> tuple[Vector, Vector]:
    """The mean and the variance, from the sums of all pieces. Uncentred, they are 0 and the mean square."""
    linear = square = zero = widen(zeros())
    for piece in range(job.pieces):
        sums = at(job.sums, sums_index(job, part, piece) + part.first_group)
        linear += load(sums, column, part.groups)
        square += load(at(sums, job.channels), column, part.groups)
    share = 1 / job.pooled_values
    step = linear * share if job.centred else zero
    variance = square * share - step * step
    return get(wide(job, part, MEAN), column) + step, where_at_most(variance, zero, zero, variance)


@compiled
def tabulate_moments(job: Job, part: Part, column: int, mean: Vector, variance: Vector) -> None:
    square, least = variance * job.pooled_values, widen(zeros()) + job.eps
    square = where_at_most(square, least, least, square) if job.unit_length else variance + least
    put(wide(job, part, MEAN), column, mean)
    put(wide(job, part, SCALE), column, 1 / sqrt(square))


@compiled
def tabulate_affine(job: Job, part: Part) -> None:
    """The coefficients with which a channel's y is activate((x - high) * gain + shift)."""
    spread_groups(job, part, wide(job, part, MEAN))
    spread_groups(job, part, wide(job, part, SCALE))
    for i in range(0, part.channels, LANES):
        mean = get(wide(job, part, MEAN), i)
        gain = get(wide(job, part, SCALE), i) * parameter(job, part, job.weight, i, 1.0)
        shift = parameter(job, part, job.bias, i, 0.0) - low_part(mean) * gain
        put(coefficients(job, part, HIGH), i, narrow(mean))
        put(coefficients(job, part, GAIN), i, narrow(gain))
        put(coefficients(job, part, SHIFT), i, narrow(shift))


@compiled
def low_part(mean: Vector) -> Vector:
    """What is left of a mean after its `high` part, the nearest float32."""
    return mean - widen(narrow(mean))


@compiled
def settle_forward(job: Job, part: Part) -> None:
    """From the origins and the sums to the coefficients. The first piece records the statistics."""
    statistics = statistics_of(job, part)
    for i in range(0, part.groups, LANES):
        if job.fixed:
            mean = parameter(job, part, job.fixed_mean, i, 0.0)
            variance = parameter(job, part, job.fixed_variance, i, 1.0)
        else:
            mean, variance = measured_moments(job, part, i)
        tabulate_moments(job, part, i, mean, variance)
        if part.piece == 0 and not (job.shared and part.batch):
            first, second = interleave(mean, variance)
            store(statistics, 2 * i, 2 * part.groups, first)
            store(statistics, 2 * i + LANES, 2 * part.groups, second)
    tabulate_affine(job, part)


@compiled
def recall_forward(job: Job, part: Part) -> None:
    """The coefficients that the forward pass used."""
    statistics, stop = statistics_of(job, part), 2 * part.groups
    for i in range(0, part.groups, LANES):
        mean, variance = separate(load(statistics, 2 * i, stop), load(statistics, 2 * i + LANES, stop))
        tabulate_moments(job, part, i, mean, variance)
    tabulate_affine(job, part)


@compiled
def record_gradient_sums(job: Job, part: Part) -> None:
    """Store each channel's sums of dy * xhat and of dy, given those of dy and of dy * (x - high)."""
    sums = at(job.block_sums, sums_index(job, part, part.piece) + part.first_channel)
    for i in range(0, part.channels, LANES):
        linear, low = get(wide(job, part, LINEAR), i), low_part(get(wide(job, part, MEAN), i))
        product = (get(wide(job, part, PRODUCT), i) - low * linear) * get(wide(job, part, SCALE), i)
        store(sums, i, part.channels, narrow(product))
        store(at(sums, job.channels), i, part.channels, narrow(linear))


@compiled
def pool_gradient_sums(job: Job, part: Part, table: Doubles, which: int) -> None:
    """Give each channel its statistic's total of one of those sums, with dy * weight in the place of dy."""
    for i in range(0, part.channels, LANES):
        sums = widen(zeros())
        for piece in range(job.pieces):
            first = sums_index(job, part, piece) + which * job.channels + part.first_channel
            sums += widen(load(at(job.block_sums, first), i, part.channels))
        put(table, i, sums * parameter(job, part, job.weight, i, 1.0))
    pool_channels(job, part, table)
    spread_groups(job, part, table)


@compiled
def settle_backward(job: Job, part: Part) -> None:
    """The coefficients with which dx is gain * dy + slope * (x - high) * scale + level."""
    products, linears, zero = wide(job, part, PRODUCT), wide(job, part, LINEAR), widen(zeros())
    if not job.fixed:
        pool_gradient_sums(job, part, products, 0)
        pool_gradient_sums(job, part, linears, 1)
    share = -1 / job.pooled_values
    for i in range(0, part.channels, LANES):
        scale = get(wide(job, part, SCALE), i)
        if job.fixed:
            slope, level = parameter(job, part, job.slope, i, 0.0), zero
        else:
            slope = get(products, i) * scale * (-1.0 if job.unit_length else share)
            if job.unit_length:  # the least divisor does not depend on x
                slope = where_at_most(1 / sqrt(zero + job.eps), scale, zero, slope)
            level = get(linears, i) * scale * share if job.centred else zero
            level = level - slope * low_part(get(wide(job, part, MEAN), i)) * scale
        put(coefficients(job, part, ROUNDED_SCALE), i, narrow(scale))
        put(coefficients(job, part, SLOPE), i, narrow(slope))
        put(coefficients(job, part, LEVEL), i, narrow(level))


@compiled
def output(job: Job, x: Vector, high: Vector, gain: Vector, shift: Vector) -> Vector:
    return activate((x - high) * gain + shift, job.activation)


@compiled
def prefetch_output(job: Job, index: int) -> None:
    """An ordinary store must first fetch the line that it changes."""
    if not job.streaming:
        prefetch(job.output, index)


@compiled
def upstream(job: Job, dy: Vector, distance: Vector, gain: Vector, shift: Vector) -> Vector:
    """The gradient before the activation, whose input is cheaper to recompute than to store."""
    return activate_backward(dy, distance * gain + shift, job.activation)


@compiled
def depends_on_x(job: Job) -> bool:
    """False in evaluation, where dx is a multiple of dy and stays finite whatever x holds."""
    return not job.fixed or given(job.slope)
