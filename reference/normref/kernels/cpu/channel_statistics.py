"""What the kernels of both layouts share: the job, and the step from sums to a channel's coefficients.

Both directions first MEASURE two sums a group or channel, and then APPLY a map whose coefficients
come from those sums. When a statistic is too large for one task it is cut into pieces, and all pieces
are measured before any is applied. The arithmetic here takes one channel, or a vector of them.
"""

from typing import Any, NamedTuple

from .elementary import activate, activate_backward
from .launch import Doubles, Floats, Integers, Pinned, Values, Vector, compiled
from .memory import at, given, prefetch, read
from .moments import Wide, inverse_deviation, split
from .vectors import like, where_at_most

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
    columns: int  # channels last: those of a table
    period: int  # channels last: the values in a line
    breadth: int  # channels first: the groups in a task
    short: Pinned[int]  # channels first: the vectors in a plane, if they are few and a batch is one sample
    pieces: int
    streaming: bool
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
def sums_index(job: Job, batch: int, piece: int) -> int:
    """Where a piece's first sums are. The second ones are `job.channels` further on."""
    return (batch * job.pieces + piece) * 2 * job.channels


@compiled
def statistics_of(job: Job, batch: int) -> Doubles:
    return at(job.statistics, 0 if job.shared else 2 * batch * job.groups)


@compiled
def parameters_of(job: Job, values: Floats, batch: int) -> Floats:
    return at(values, batch * job.channels if job.per_batch else 0)


@compiled
def origin_at(job: Job, index: int) -> float:
    return float(read(job.x, index)) if job.centred else 0.0


@compiled
def scale_for(job: Job, variance: Wide) -> Wide:
    if not job.unit_length:
        return inverse_deviation(variance, job.eps)
    square, least = variance * job.pooled_values, like(variance, job.eps)
    return inverse_deviation(where_at_most(square, least, least, square), 0.0)


@compiled
def affine(mean: Wide, scale: Wide, weight: Wide, bias: Wide) -> tuple[Any, Wide, Wide]:
    """(high, gain, shift), such that a channel's y is activate((x - high) * gain + shift)."""
    high, low = split(mean)
    gain = scale * weight
    return high, gain, bias - low * gain


@compiled
def product_with_xhat(linear: Wide, product: Wide, mean: Wide, scale: Wide) -> Wide:
    """The sum of dy * xhat, given those of dy and of dy * (x - high)."""
    return (product - split(mean)[1] * linear) * scale


@compiled
def correction(job: Job, sum_dxhat: Wide, sum_product: Wide, mean: Wide, scale: Wide) -> tuple[Wide, Wide]:
    """(slope, level), such that a statistic's dx is gain * dy + slope * (x - high) * scale + level."""
    share, zero = scale * (-1 / job.pooled_values), like(scale, 0.0)
    slope = sum_product * share
    if job.unit_length:  # the least divisor does not depend on x
        slope = where_at_most(inverse_deviation(zero, job.eps), scale, zero, zero - sum_product * scale)
    return slope, (sum_dxhat * share if job.centred else zero) - slope * split(mean)[1] * scale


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
