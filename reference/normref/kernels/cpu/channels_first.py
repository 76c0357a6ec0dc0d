"""Channels-first layers, where a channel of a sample is one contiguous plane.

A task is one statistic, a few small ones, or a piece of each plane of a large one. Its second pass finds
the values in the cache.
"""

from .channel_statistics import (
    APPLY,
    MEASURE,
    Job,
    affine,
    correction,
    depends_on_x,
    origin_at,
    output,
    parameters_of,
    prefetch_output,
    product_with_xhat,
    scale_for,
    statistics_of,
    sums_index,
    upstream,
)
from .launch import Floats, compiled
from .memory import given, load, prefetch, store, within
from .moments import moments_from
from .vectors import LANES, total, widen, zeros

STRETCH = 64  # the most vectors that are added up in float32 before float64 takes over
FARTHEST = 1 << 12  # the most values that are fetched ahead
AHEAD = 1024  # in a larger task; and for dy and the output, which would crowd x out of the first cache


@compiled
def locate(job: Job, task: int) -> tuple[int, range, int]:
    """A task's batch, groups and piece."""
    unit, piece = divmod(task, job.pieces)
    batch, strip = divmod(unit, -(-job.groups // job.breadth))
    return batch, range(strip * job.breadth, min(job.groups, (strip + 1) * job.breadth)), piece


@compiled
def origin_of(job: Job, batch: int, group: int) -> float:
    return origin_at(job, span(job, batch * job.pooled_samples, group * job.pooled_channels, 0, 1)[0])


@compiled
def channels_of(job: Job, group: int) -> range:
    return range(group * job.pooled_channels, (group + 1) * job.pooled_channels)


@compiled
def samples_of(job: Job, batch: int) -> range:
    samples = 1 if job.short else job.pooled_samples
    return range(batch * samples, (batch + 1) * samples)


@compiled
def span(job: Job, sample: int, channel: int, piece: int, planes: int) -> tuple[int, int]:
    """Where a piece of some adjacent planes starts and stops."""
    first, values = (sample * job.channels + channel) * job.positions, planes * job.positions
    if job.short or job.pieces == 1:
        return first, first + values
    length = -(-values // (job.pieces * LANES)) * LANES
    return first + piece * length, first + min(values, (piece + 1) * length)


@compiled
def vectors_of(job: Job, start: int, stop: int) -> range:
    """Those of one plane. A pinned count lets the compiler write the loop out."""
    return range(start, start + job.short * LANES if job.short else stop, LANES)


@compiled
def lines_of(job: Job, start: int, stop: int) -> range:
    """The cache lines that hold a plane. A store across two lines cannot be streamed."""
    return vectors_of(job, start if job.short else start & -LANES, stop)


@compiled
def next_task(job: Job) -> int:
    """How far on the next task's values lie. They are fetched during this one, if the cache can hold both."""
    values = job.breadth * job.pooled_channels * job.positions
    return values if values <= FARTHEST else AHEAD


@compiled
def parameter(job: Job, values: Floats, batch: int, channel: int, default: float) -> float:
    return parameters_of(job, values, batch)[channel] if given(values) else default


@compiled
def coefficients(job: Job, batch: int, channel: int, mean: float, scale: float) -> tuple[float, float, float]:
    weight, bias = (
        parameter(job, job.weight, batch, channel, 1.0),
        parameter(job, job.bias, batch, channel, 0.0),
    )
    return affine(mean, scale, weight, bias)


@compiled
def settle_moments(job: Job, batch: int, group: int, piece: int) -> tuple[float, float]:
    """A statistic's mean and 1 / deviation, from all its pieces. The first piece records it."""
    if job.fixed:
        mean = parameter(job, job.fixed_mean, batch, group, 0.0)
        variance = parameter(job, job.fixed_variance, batch, group, 1.0)
    else:
        linear = square = 0.0
        for other in range(job.pieces):
            index = sums_index(job, batch, other) + group
            linear += job.sums[index]
            square += job.sums[index + job.channels]
        mean, variance = moments_from(
            origin_of(job, batch, group), linear, square, job.pooled_values, job.centred
        )
    if piece == 0 and not (job.shared and batch):
        statistics = statistics_of(job, batch)
        statistics[2 * group], statistics[2 * group + 1] = mean, variance
    return mean, scale_for(job, variance)


@compiled
def recorded_moments(job: Job, batch: int, group: int) -> tuple[float, float]:
    """The mean and 1 / deviation that the forward pass used."""
    statistics = statistics_of(job, batch)
    return statistics[2 * group], scale_for(job, statistics[2 * group + 1])


@compiled
def settle_correction(job: Job, batch: int, group: int, mean: float, scale: float) -> tuple[float, float]:
    if job.fixed:
        return parameter(job, job.slope, batch, group, 0.0), 0.0
    sum_dxhat = sum_product = 0.0
    for piece in range(job.pieces):
        for channel in channels_of(job, group):
            index, weight = (
                sums_index(job, batch, piece) + channel,
                parameter(job, job.weight, batch, channel, 1.0),
            )
            sum_product += weight * job.block_sums[index]
            sum_dxhat += weight * job.block_sums[index + job.channels]
    return correction(job, sum_dxhat, sum_product, mean, scale)


@compiled
def measure_forward(job: Job, batch: int, group: int, piece: int, origin: float) -> None:
    linear = square = widen(zeros())
    for sample in samples_of(job, batch):
        start, stop = span(job, sample, group * job.pooled_channels, piece, job.pooled_channels)
        for i in range(start, stop, LANES):
            prefetch(job.x, i + next_task(job))
            distance = within(widen(load(job.x, i, stop)) - origin, i, stop)
            linear += distance
            square += distance * distance
    index = sums_index(job, batch, piece) + group
    job.sums[index], job.sums[index + job.channels] = total(linear), total(square)


@compiled
def apply_forward(job: Job, batch: int, channel: int, piece: int, mean: float, scale: float) -> None:
    high, gain, shift = coefficients(job, batch, channel, mean, scale)
    for sample in samples_of(job, batch):
        start, stop = span(job, sample, channel, piece, 1)
        for i in lines_of(job, start, stop):
            prefetch_output(job, i + min(AHEAD, next_task(job)))
            if job.fixed:
                prefetch(job.x, i + next_task(job))
            y = output(job, load(job.x, i, stop), high, gain, shift)
            store(job.output, i, stop, y, job.streaming, start)


@compiled
def forward(job: Job, task: int, worker: int) -> None:
    batch, groups, piece = locate(job, task)
    if job.steps & MEASURE:
        for group in groups:
            measure_forward(job, batch, group, piece, origin_of(job, batch, group))
    if job.steps & APPLY:
        for group in groups:
            mean, scale = settle_moments(job, batch, group, piece)
            if given(job.output):
                for channel in channels_of(job, group):
                    apply_forward(job, batch, channel, piece, mean, scale)


@compiled
def measure_backward(job: Job, batch: int, channel: int, piece: int, mean: float, scale: float) -> None:
    high, gain, shift = coefficients(job, batch, channel, mean, scale)
    sum_linear = sum_product = 0.0
    linear, product, vectors = zeros(), zeros(), 0
    for sample in samples_of(job, batch):
        start, stop = span(job, sample, channel, piece, 1)
        for i in vectors_of(job, start, stop):
            prefetch(job.dy, i + min(AHEAD, next_task(job)))
            distance = within(load(job.x, i, stop) - high, i, stop)
            dy = upstream(job, load(job.dy, i, stop), distance, gain, shift)
            linear, product, vectors = linear + dy, product + dy * distance, vectors + 1
            if not job.short and vectors == STRETCH:
                sum_linear, sum_product = sum_linear + total(linear), sum_product + total(product)
                linear, product, vectors = zeros(), zeros(), 0
    index = sums_index(job, batch, piece) + channel
    sum_linear, sum_product = sum_linear + total(linear), sum_product + total(product)
    job.block_sums[index] = product_with_xhat(sum_linear, sum_product, mean, scale)
    job.block_sums[index + job.channels] = sum_linear


@compiled
def apply_backward(
    job: Job, batch: int, channel: int, piece: int, mean: float, scale: float, slope: float, level: float
) -> None:
    high, gain, shift = coefficients(job, batch, channel, mean, scale)
    for sample in samples_of(job, batch):
        start, stop = span(job, sample, channel, piece, 1)
        for i in lines_of(job, start, stop):
            prefetch(job.x, i + next_task(job))
            prefetch_output(job, i + min(AHEAD, next_task(job)))
            distance = load(job.x, i, stop) - high
            dx = upstream(job, load(job.dy, i, stop), distance, gain, shift) * gain
            if depends_on_x(job):
                dx += distance * scale * slope + level
            store(job.output, i, stop, dx, job.streaming, start)


@compiled
def backward(job: Job, task: int, worker: int) -> None:
    batch, groups, piece = locate(job, task)
    if job.steps & MEASURE:
        for group in groups:
            mean, scale = recorded_moments(job, batch, group)
            for channel in channels_of(job, group):
                measure_backward(job, batch, channel, piece, mean, scale)
    if job.steps & APPLY:
        for group in groups:
            mean, scale = recorded_moments(job, batch, group)
            slope, level = settle_correction(job, batch, group, mean, scale)
            for channel in channels_of(job, group):
                apply_backward(job, batch, channel, piece, mean, scale, slope, level)
