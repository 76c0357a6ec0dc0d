"""Channels-first layers, where a channel of a sample is one contiguous plane.

A task is one statistic, a few small ones, or a piece of each plane of a large one. Its second pass finds
the values in the cache.
"""

from .channel_statistics import (
    APPLY,
    HIGH,
    LINEAR,
    MEAN,
    MEASURE,
    PRODUCT,
    ROUNDED_SCALE,
    Job,
    Part,
    coefficients,
    depends_on_x,
    output,
    part_of,
    prefetch_output,
    recall_forward,
    record_gradient_sums,
    record_sums,
    settle_backward,
    settle_forward,
    tabulate_origins,
    upstream,
    wide,
)
from .launch import compiled
from .memory import at, given, load, prefetch, store, within
from .vectors import LANES, total, widen, zeros

STRETCH = 64  # the most vectors that are added up in float32 before float64 takes over
FARTHEST = 1 << 15  # the most values that are fetched ahead
AHEAD = 1024  # in a larger task


@compiled
def samples_of(job: Job, part: Part) -> range:
    return range(part.batch * job.pooled_samples, (part.batch + 1) * job.pooled_samples)


@compiled
def span(job: Job, part: Part, sample: int, channel: int, planes: int) -> tuple[int, int]:
    """Where the task's piece of some adjacent planes starts and stops."""
    first = (sample * job.channels + part.first_channel + channel) * job.positions
    values = planes * job.positions
    if job.pieces == 1:
        return first, first + values
    length = -(-values // (job.pieces * LANES)) * LANES
    return first + part.piece * length, first + min(values, (part.piece + 1) * length)


@compiled
def aligned(job: Job, start: int, stop: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """A span, cut where its first whole cache line begins. Only whole lines can be streamed."""
    middle = min(stop, start + -start % LANES) if job.realigned else start
    return (start, middle), (middle, stop)


@compiled
def next_task(job: Job) -> int:
    """How far on the next task's values lie. They are fetched during this one, if the cache can hold both."""
    values = job.breadth * job.pooled_channels * job.positions
    return values if values <= FARTHEST else AHEAD


@compiled
def look_up(job: Job, part: Part, table: int, channel: int) -> tuple[float, float, float]:
    """A channel's coefficients in three adjacent tables."""
    values = at(coefficients(job, part, table), channel)
    return values[0], values[job.columns], values[2 * job.columns]


@compiled
def measure_forward(job: Job, part: Part, group: int) -> None:
    origin = wide(job, part, MEAN)[group]
    linear = square = widen(zeros())
    for sample in samples_of(job, part):
        start, stop = span(job, part, sample, group * job.pooled_channels, job.pooled_channels)
        for i in range(start, stop, LANES):
            prefetch(job.x, i + next_task(job))
            distance = within(widen(load(job.x, i, stop)) - origin, i, stop)
            linear += distance
            square += distance * distance
    wide(job, part, LINEAR)[group], wide(job, part, PRODUCT)[group] = total(linear), total(square)


@compiled
def apply_forward(job: Job, part: Part, channel: int) -> None:
    high, gain, shift = look_up(job, part, HIGH, channel)
    for sample in samples_of(job, part):
        for start, stop in aligned(job, *span(job, part, sample, channel, 1)):
            for i in range(start, stop, LANES):
                prefetch_output(job, i + next_task(job))
                if job.fixed:
                    prefetch(job.x, i + next_task(job))
                y = output(job, load(job.x, i, stop), high, gain, shift)
                store(job.output, i, stop, y, job.streaming)


@compiled
def forward(job: Job, task: int, worker: int) -> None:
    part = part_of(job, task, worker)
    if not job.fixed:
        first_plane = part.batch * job.pooled_samples * job.channels + part.first_channel
        tabulate_origins(job, part, first_plane * job.positions, job.pooled_channels * job.positions)
    if job.steps & MEASURE:
        for group in range(part.groups):
            measure_forward(job, part, group)
        record_sums(job, part)
    if job.steps & APPLY:
        settle_forward(job, part)
        for channel in range(part.channels if given(job.output) else 0):
            apply_forward(job, part, channel)


@compiled
def measure_backward(job: Job, part: Part, channel: int) -> None:
    high, gain, shift = look_up(job, part, HIGH, channel)
    sum_linear = sum_product = 0.0
    linear, product, vectors = zeros(), zeros(), 0
    for sample in samples_of(job, part):
        start, stop = span(job, part, sample, channel, 1)
        for i in range(start, stop, LANES):
            prefetch(job.dy, i + next_task(job))
            distance = within(load(job.x, i, stop) - high, i, stop)
            dy = upstream(job, load(job.dy, i, stop), distance, gain, shift)
            linear, product, vectors = linear + dy, product + dy * distance, vectors + 1
            if vectors == STRETCH:
                sum_linear, sum_product = sum_linear + total(linear), sum_product + total(product)
                linear, product, vectors = zeros(), zeros(), 0
    wide(job, part, LINEAR)[channel] = sum_linear + total(linear)
    wide(job, part, PRODUCT)[channel] = sum_product + total(product)


@compiled
def apply_backward(job: Job, part: Part, channel: int) -> None:
    high, gain, shift = look_up(job, part, HIGH, channel)
    scale, slope, level = look_up(job, part, ROUNDED_SCALE, channel)
    for sample in samples_of(job, part):
        for start, stop in aligned(job, *span(job, part, sample, channel, 1)):
            for i in range(start, stop, LANES):
                prefetch(job.x, i + next_task(job))
                prefetch_output(job, i + next_task(job))
                distance = load(job.x, i, stop) - high
                dx = upstream(job, load(job.dy, i, stop), distance, gain, shift) * gain
                if depends_on_x(job):
                    dx += distance * scale * slope + level
                store(job.output, i, stop, dx, job.streaming)


@compiled
def backward(job: Job, task: int, worker: int) -> None:
    part = part_of(job, task, worker)
    recall_forward(job, part)
    if job.steps & MEASURE:
        for channel in range(part.channels):
            measure_backward(job, part, channel)
        record_gradient_sums(job, part)
    if job.steps & APPLY:
        settle_backward(job, part)
        for channel in range(part.channels):
            apply_backward(job, part, channel)
