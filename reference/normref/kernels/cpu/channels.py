"""BatchNorm, GroupNorm and InstanceNorm: cutting the work into tasks for the kernel of its layout."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor

from ..bounds import checked
from ..plans import Channels
from . import channels_first, channels_last
from .blocks import add_blocks
from .channel_statistics import APPLY, MEASURE, Job
from .channel_tables import SCRATCH_PER_COLUMN
from .launch import as_floats, launch, new_doubles, new_floats, new_output, should_stream, workers_for
from .vectors import LANES

# Small statistics share a task, so that the processor can overlap their divisions and roots.
SHORTEST_TASK = 1024
# In a ragged plane this long, the whole cache lines are worth streaming.
SHORTEST_STREAMED = 128
SHORTEST_LINE = 128
LONGEST_SHORT_PLANE = 4 * LANES


class Schedule(NamedTuple):
    batches: int
    pieces: int  # in a statistic
    tasks: int
    workers: int
    scratch: int  # in float64 values
    settings: tuple[Any, ...]  # the job's fields after `scratch`


def _line(plan: Channels) -> int:
    """The values in a channels-last line: whole rows and, where that pays, whole vectors.

    A longer line has larger tables, which pay only over many lines.
    """
    shortest = math.lcm(plan.channels, LANES)
    affordable = plan.pooled_samples * plan.positions * plan.channels // 64
    if shortest > min(max(affordable, 1024), 4096):
        return plan.channels
    return shortest * max(1, min(affordable, SHORTEST_LINE) // shortest)


@functools.lru_cache(maxsize=1024)
def _schedule(plan: Channels, fixed: bool, workers: int, size: int) -> Schedule:
    """How to cut up a tensor of `size` bytes."""
    shared = fixed and plan.batches == 1 and not plan.channels_last and plan.positions >= 2 * LANES
    if shared:
        # Nothing ties the samples together, so planes are taken in the order of memory. Each sample is then
        # a batch, and all share the one set of statistics and parameters.
        plan = plan._replace(pooled_samples=1, pooled_values=plan.positions, per_batch=False)
    batches, groups = plan.batches, plan.groups
    if plan.channels_last:
        period = run = _line(plan)
        units, breadth = batches, 0
    else:
        breadth = min(groups, max(1, SHORTEST_TASK // plan.pooled_values))
        units, period = batches * -(-groups // breadth), 0
        run = plan.positions if plan.positions < SHORTEST_STREAMED else LANES
    pieces = 1 if units >= 4 * workers else workers // math.gcd(units, workers)
    columns = period + -period % LANES
    streaming = should_stream(size, run)
    whole = not plan.channels_last and plan.pooled_samples == pieces == 1
    short = -(-plan.positions // LANES) if whole and plan.positions <= LONGEST_SHORT_PLANE else 0
    settings = columns, period, breadth, short, pieces, streaming, shared, batches, groups, *plan
    return Schedule(
        batches, pieces, units * pieces, workers, workers * SCRATCH_PER_COLUMN * columns, settings
    )


def _run(
    kernel: Callable[..., None], steps: int, tensors: tuple[Any, ...], fixed: bool, cut: Schedule
) -> None:
    scratch = new_doubles(cut.scratch) if cut.scratch else None
    fields: tuple[Any, ...] = *tensors, fixed, scratch, *cut.settings
    apart = steps == MEASURE | APPLY and cut.pieces > 1 and not fixed
    for step in (MEASURE, APPLY) if apart else (steps,):
        launch(kernel, Job(step, *fields), tensors[0].dtype, cut.tasks, cut.workers)


def _forward(
    plan: Channels,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    lengths: Tensor | None,
    mean: Tensor | None,
    variance: Tensor | None,
    y: Tensor | None,
) -> Tensor:
    fixed = mean is not None
    cut = _schedule(plan, fixed, workers_for(x), x.nbytes)
    statistics = new_doubles(plan.batches, plan.groups, 2)
    sums = None if fixed else new_doubles(cut.batches * cut.pieces * 2 * plan.channels)
    sources = sums, as_floats(mean), as_floats(variance)
    tensors = x, as_floats(weight), as_floats(bias), lengths, statistics, y, *sources, None, None, None
    kernel = channels_last.forward if plan.channels_last else channels_first.forward
    _run(kernel, APPLY if fixed else MEASURE | APPLY, tensors, fixed, cut)
    return statistics


@checked
def moments(plan: Channels, x: Tensor) -> Tensor:
    """The statistics that `forward` would return, without normalizing."""
    return _forward(plan, x, None, None, None, None, None, None)


@checked
def forward(
    plan: Channels,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    lengths: Tensor | None = None,
    mean: Tensor | None = None,
    variance: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Normalize x. Returns y and the statistics, (batches, groups, 2) in float64: mean and variance.

    `lengths`, int64, gives each sample's real positions, for one channels-last batch. A `mean` and
    `variance`, shaped like the weight, are used instead of measured ones, for `pooled_channels` of 1.
    A mean alone comes with a variance of 1.
    """
    y = new_output(x)
    return y, _forward(plan, x, weight, bias, lengths, mean, variance, y)


@checked
def backward(
    plan: Channels,
    dy: Tensor,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    statistics: Tensor,
    lengths: Tensor | None = None,
    fixed: bool = False,
    slope: Tensor | None = None,
    *,
    for_input: bool = True,
    for_parameters: bool = True,
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    """(dx, dweight, dbias), or None for those that are not wanted.

    If the statistics were `fixed`, no gradient passes through them. dx then gains `slope` * xhat, where
    `slope` is shaped like the weight.
    """
    cut = _schedule(plan, fixed, workers_for(x), x.nbytes)
    weight, bias = as_floats(weight), as_floats(bias)
    dx = new_output(x) if for_input else None
    sums = new_floats(cut.batches * cut.pieces * 2 * plan.channels)
    steps = (MEASURE if for_parameters or not fixed else 0) | (APPLY if for_input else 0)
    tensors = x, weight, bias, lengths, statistics, dx, None, None, None, dy, sums, as_floats(slope)
    kernel = channels_last.backward if plan.channels_last else channels_first.backward
    _run(kernel, steps, tensors, fixed, cut)
    if not for_parameters:
        return dx, None, None
    sets = plan.batches if plan.per_batch else 1
    return dx, *add_blocks(sums, sets, cut.batches * cut.pieces // sets, plan.channels, weight, bias)
