"""What the kernels of both layouts share: the job, and the step from sums to one channel's coefficients.

Both directions first MEASURE two sums a group or channel, and then APPLY a map whose coefficients
come from those sums. When a statistic is too large for one task it is cut into pieces, and all pieces
are measured before any is applied.
"""

from typing import NamedTuple

from .elementary import activate, activate_backward
from .launch import Doubles, Floats, Integers, Pinned, Values, Vector, compiled
from .memory import given, prefetch, read
from .moments import inverse_deviation, moments_from, split

MEASURE, APPLY = 1, 2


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
    looped: Pinned[bool]  # False if a group is one channel and a line one row, which spares loops of one turn
    period: int  # channels last: the values in a line
    breadth: int  # channels first: the groups in a task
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


@compiled
def channels_of(job: Job, group: int) -> range:
    channels = job.pooled_channels if job.looped else 1
    return range(group * channels, (group + 1) * channels)


@compiled
def sums_index(job: Job, batch: int, piece: int, channel: int) -> int:
    """Where a channel's first sum is. The second is `job.channels` further on."""
    return (batch * job.pieces + piece) * 2 * job.channels + channel


@compiled
def parameter(job: Job, values: Floats, batch: int, channel: int, default: float) -> float:
    if not given(values):
        return default
    return values[batch * job.channels + channel if job.per_batch else channel]


@compiled
def origin_at(job: Job, index: int) -> float:
    return float(read(job.x, index)) if job.centred else 0.0


@compiled
def scale_for(job: Job, variance: float) -> float:
    if not job.unit_length:
        return inverse_deviation(variance, job.eps)
    square = variance * job.pooled_values
    return inverse_deviation(job.eps if square < job.eps else square, 0.0)


@compiled
def settle_moments(job: Job, batch: int, group: int, piece: int, origin: float) -> tuple[float, float]:
    """A statistic's mean and 1 / deviation, from all its pieces. The first piece records it."""
    if job.fixed:
        mean = parameter(job, job.fixed_mean, batch, group, 0.0)
        variance = parameter(job, job.fixed_variance, batch, group, 1.0)
    else:
        linear = square = 0.0
        for other in range(job.pieces):
            index = sums_index(job, batch, other, group)
            linear += job.sums[index]
            square += job.sums[index + job.channels]
        mean, variance = moments_from(origin, linear, square, job.pooled_values, job.centred)
    if piece == 0 and not (job.shared and batch):
        index = 2 * (batch * job.groups + group)
        job.statistics[index], job.statistics[index + 1] = mean, variance
    return mean, scale_for(job, variance)


@compiled
def recorded_moments(job: Job, batch: int, group: int) -> tuple[float, float]:
    """The mean and 1 / deviation that the forward pass used."""
    index = 2 * (group if job.shared else batch * job.groups + group)
    return job.statistics[index], scale_for(job, job.statistics[index + 1])


@compiled
def affine(job: Job, batch: int, channel: int, mean: float, scale: float) -> tuple[float, float, float]:
    """(high, gain, shift), such that a channel's y is activate((x - high) * gain + shift)."""
    high, low = split(mean)
    gain = scale * parameter(job, job.weight, batch, channel, 1.0)
    return float(high), gain, parameter(job, job.bias, batch, channel, 0.0) - low * gain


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
def record_gradient_sums(
    job: Job, index: int, linear: float, product: float, mean: float, scale: float
) -> None:
    """Store the sums of dy * xhat and of dy, given those of dy and of dy * (x - high)."""
    job.block_sums[index] = (product - split(mean)[1] * linear) * scale
    job.block_sums[index + job.channels] = linear


@compiled
def correction(job: Job, batch: int, group: int, mean: float, scale: float) -> tuple[float, float]:
    """(slope, level), such that a statistic's dx is gain * dy + slope * (x - high) * scale + level."""
    if job.fixed:
        return parameter(job, job.slope, batch, group, 0.0), 0.0
    sum_dxhat = sum_product = 0.0
    for piece in range(job.pieces):
        for channel in channels_of(job, group):
            index = sums_index(job, batch, piece, channel)
            weight = parameter(job, job.weight, batch, channel, 1.0)
            sum_product += weight * job.block_sums[index]
            sum_dxhat += weight * job.block_sums[index + job.channels]
    share = scale / job.pooled_values
    slope = -sum_product * share
    if job.unit_length:
        square = job.statistics[2 * (batch * job.groups + group) + 1] * job.pooled_values
        slope = 0.0 if square < job.eps else -sum_product * scale
    return slope, (-sum_dxhat * share if job.centred else 0.0) - slope * split(mean)[1] * scale


@compiled
def depends_on_x(job: Job) -> bool:
    """False in evaluation, where dx is a multiple of dy and stays finite whatever x holds."""
    return not job.fixed or given(job.slope)
