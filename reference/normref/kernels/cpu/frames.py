"""Frame-wise BatchNorm of (N, T, C), where a task is one time step, and its running statistics."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ..bounds import checked
from ..plans import Frames, Tables
from .launch import (
    Doubles,
    Floats,
    Integers,
    Values,
    as_floats,
    compiled,
    launch,
    new_doubles,
    new_output,
    workers_for,
)
from .memory import at, given, load, prefetch, store
from .steps import (
    AHEAD,
    GAP,
    Block,
    Matrix,
    Norm,
    differentiate,
    is_live,
    measure,
    new_sums,
    normalized,
    put,
    sums_of,
)
from .vectors import LANES, narrow, total, widen, zeros


class Job(NamedTuple):
    x: Values
    lengths: Integers
    weight: Floats
    bias: Floats
    statistics: Doubles
    output: Values  # y, or dx
    dy: Values
    sums: Doubles
    first_step: int
    samples: int
    steps: int
    channels: int
    measured: int
    eps: float


@compiled
def step_of(job: Job, values: Values, step: int) -> Matrix:
    return Matrix(at(values, step * job.channels), job.steps * job.channels)


@compiled
def norm_of(job: Job, step: int) -> Norm:
    x, statistics = step_of(job, job.x, step), at(job.statistics, step * 3 * job.channels)
    measured = step < job.measured
    return Norm(
        x, job.weight, job.bias, statistics, job.channels, False, measured, job.eps, job.lengths, step
    )


@compiled
def forward_step(job: Job, task: int, worker: int) -> None:
    step = job.first_step + task
    norm, y = norm_of(job, step), step_of(job, job.output, step)
    for start in range(0, job.channels, LANES):
        stop = min(job.channels, start + LANES)
        measure(norm, Block(0, job.samples, start, stop))
        for row in range(job.samples):
            prefetch(y.values, row * y.stride + start + AHEAD)
            put(y, row, start, stop, normalized(norm, row, start, stop) if is_live(norm, row) else zeros())


@compiled
def backward_step(job: Job, step: int, worker: int) -> None:
    dy, dx = step_of(job, job.dy, step), step_of(job, job.output, step)
    norm, sums = norm_of(job, step), sums_of(job.sums, worker, job.channels)
    for start in range(0, job.channels, LANES):
        differentiate(norm, Block(0, job.samples, start, min(job.channels, start + LANES)), dy, dx, sums)


@checked
def forward(
    plan: Frames,
    x: Tensor,
    lengths: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    *,
    track: Callable[[Tensor], None],
) -> tuple[Tensor, Tensor]:
    """y and the statistics. After the measured steps, `track(statistics)` must fill in those of the rest."""
    y, statistics, workers = new_output(x), new_doubles(plan.steps, 3, plan.channels), workers_for(x)
    job = Job(x, lengths, as_floats(weight), as_floats(bias), statistics, y, None, None, 0, *plan)
    launch(forward_step, job, x.dtype, plan.measured, workers)
    track(statistics)
    if rest := plan.steps - plan.measured:
        launch(forward_step, job._replace(first_step=plan.measured), x.dtype, rest, workers)
    return y, statistics


@checked
def backward(
    plan: Frames,
    dy: Tensor,
    x: Tensor,
    lengths: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    statistics: Tensor,
) -> tuple[Tensor | None, ...]:
    """(dx, dweight, dbias)."""
    dx, workers = new_output(x), workers_for(x)
    sums = new_sums(workers, plan.channels)
    job = Job(x, lengths, as_floats(weight), None, statistics, dx, dy, sums, 0, *plan)
    launch(backward_step, job, x.dtype, plan.steps, workers)
    return dx, *parameter_gradients(sums, weight, bias)


def parameter_gradients(sums: Tensor, *parameters: Tensor | None) -> list[Tensor | None]:
    """From the workers' sums, for a weight and a bias."""
    totals = sums[..., :-GAP].sum(0)
    return [None if parameter is None else totals[index] for index, parameter in enumerate(parameters)]


class Tracking(NamedTuple):
    statistics: Doubles
    lengths: Integers
    running_mean: Floats
    running_var: Floats
    batches_tracked: Integers
    samples: int
    steps: int
    channels: int
    measured: int
    max_steps: int
    momentum: float
    cumulative: bool


@compiled
def record(job: Tracking, step: int, means: Doubles, variances: Doubles) -> None:
    width, count, finite = job.channels, 0, widen(zeros())
    for i in range(0, width, LANES):
        finite += load(means, i, width) * 0 + load(variances, i, width) * 0
    if total(finite) != 0:
        return
    for row in range(job.samples):
        count += not given(job.lengths) or job.lengths[row] > step
    job.batches_tracked[step] += 1
    momentum = 1 / job.batches_tracked[step] if job.cumulative else job.momentum
    tables = (job.running_mean, means, momentum), (job.running_var, variances, momentum * count / (count - 1))
    for table, batch, share in tables:
        for i in range(0, width, LANES):
            old = widen(load(at(table, step * width), i, width))
            store(
                at(table, step * width),
                i,
                width,
                narrow(old * (1 - momentum) + load(batch, i, width) * share),
            )


@compiled
def track_steps(job: Tracking, task: int, worker: int) -> None:
    width = job.channels
    for step in range(min(job.measured, job.max_steps)):
        record(job, step, at(job.statistics, 3 * step * width), at(job.statistics, (3 * step + 1) * width))
    last = job.max_steps - 1
    while last > 0 and job.batches_tracked[last] <= 0:
        last -= 1
    for step in range(job.measured, job.steps):
        for kind, table in enumerate((job.running_mean, job.running_var)):
            for i in range(0, width, LANES):
                recorded = load(at(table, min(step, last) * width), i, width)
                store(at(job.statistics, (3 * step + kind) * width), i, width, widen(recorded))


@checked
def track(
    plan: Tables,
    statistics: Tensor,
    lengths: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    batches_tracked: Tensor,
) -> None:
    """Blend each measured step's statistics into its row of the tables, if they are finite.

    Each later step gets the running statistics of its row, or of the last row that has any.
    """
    *sizes, momentum = plan
    fields = statistics, lengths, running_mean, running_var, batches_tracked, *sizes, momentum or 0.0
    launch(track_steps, Tracking._make([*fields, momentum is None]), torch.float32, 1, 1)
