"""LayerNorm, RMSNorm and adaLN. A row is read from memory once; the second pass finds it in the cache."""

from typing import NamedTuple

from torch import Tensor

from ..bounds import checked
from ..plans import Rows
from .blocks import add_blocks
from .launch import (
    Doubles,
    Floats,
    Pinned,
    Values,
    Vector,
    as_floats,
    compiled,
    launch,
    new_doubles,
    new_floats,
    new_output,
    should_stream,
    workers_for,
)
from .memory import as_stored, at, given, load, prefetch, read, store, within
from .moments import inverse_deviation, moments_from, split
from .vectors import LANES, rounded_product, total, widen, zeros

# The most rows, and the most values of a row, that are added up in float32 before float64 takes over.
BLOCK_ROWS = 128
STRETCH = 64 * LANES
AHEAD = 1024


class Job(NamedTuple):
    x: Values
    weight: Pinned[Floats]
    bias: Pinned[Floats]
    statistics: Pinned[Doubles]  # (rows, 2): the mean and 1 / deviation
    output: Values  # y, or dx
    residual: Pinned[Values]  # added to x going forward, and to dx going back
    summed: Values
    dy: Values
    block_sums: Floats
    blocks: int
    streaming: bool
    sets: int
    rows: int
    width: int
    eps: float
    centred: Pinned[bool]
    offset: float


@compiled
def block_of(job: Job, task: int) -> tuple[int, int, int]:
    """Where a task's parameters start, and its first and last row."""
    parameter_set, block = divmod(task, job.blocks)
    first = parameter_set * job.rows
    rows, blocks = job.rows, job.blocks
    return parameter_set * job.width, first + rows * block // blocks, first + rows * (block + 1) // blocks


@compiled
def load_input(job: Job, start: int, stop: int) -> Vector:
    x = load(job.x, start, stop)
    return as_stored(job.x, x + load(job.residual, start, stop)) if given(job.residual) else x


@compiled
def load_gain(job: Job, parameters: int, start: int, stop: int) -> Vector:
    return load(at(job.weight, parameters), start, stop) + job.offset if given(job.weight) else zeros() + 1


@compiled
def measure_row(job: Job, start: int, stop: int) -> tuple[float, float]:
    origin = float(read(job.x, start)) if job.centred else 0.0
    linear = square = widen(zeros())
    for i in range(start, stop, LANES):
        prefetch(job.x, i + max(job.width, AHEAD))
        distance = within(widen(load_input(job, i, stop)) - origin, i, stop)
        linear += distance
        square += distance * distance
    mean, variance = moments_from(origin, total(linear), total(square), job.width, job.centred)
    return mean, inverse_deviation(variance, job.eps)


@compiled
def forward_block(job: Job, task: int, worker: int) -> None:
    parameters, first_row, last_row = block_of(job, task)
    for row in range(first_row, last_row):
        start, stop = row * job.width, (row + 1) * job.width
        mean, scale = measure_row(job, start, stop)
        if given(job.statistics):
            job.statistics[2 * row], job.statistics[2 * row + 1] = mean, scale
        high, low = split(mean)
        for i in range(start, stop, LANES):
            x = load_input(job, i, stop)
            y = ((x - high) * scale - low * scale) * load_gain(job, parameters - start, i, stop)
            if given(job.bias):
                y += load(at(job.bias, parameters - start), i, stop)
            store(job.output, i, stop, y, job.streaming)
            if given(job.residual):
                prefetch(job.residual, i + max(job.width, AHEAD))
                store(job.summed, i, stop, x, job.streaming)


@compiled
def backward_row(job: Job, row: int, parameters: int, dweight: Floats, dbias: Floats) -> None:
    width, start = job.width, row * job.width
    x, dy, dx = at(job.x, start), at(job.dy, start), at(job.output, start)
    if given(job.statistics):
        mean, scale = job.statistics[2 * row] if job.centred else 0.0, job.statistics[2 * row + 1]
    else:
        mean, scale = measure_row(job, start, start + width)
    high, low = split(mean)

    sum_dxhat = sum_product = 0.0
    for stretch in range(0, width, STRETCH):
        linear = product = zeros()
        for i in range(stretch, min(width, stretch + STRETCH), LANES):
            xhat, upstream = (load(x, i, width) - high) * scale - low * scale, load(dy, i, width)
            prefetch(dy, i + max(width, AHEAD))
            xhat = within(xhat, i, width)
            dxhat = rounded_product(upstream, load_gain(job, parameters, i, width))
            linear += dxhat
            product += dxhat * xhat
            if given(job.weight):
                store(dweight, i, width, load(dweight, i, width) + upstream * xhat)
            if given(job.bias):
                store(dbias, i, width, load(dbias, i, width) + upstream)
        sum_dxhat += total(linear)
        sum_product += total(product)

    share = 1 / width
    through_mean = sum_dxhat * share if job.centred else 0.0
    through_variance = sum_product * share
    for i in range(0, width, LANES):
        prefetch(x, i + max(width, AHEAD))
        xhat = (load(x, i, width) - high) * scale - low * scale
        dxhat = rounded_product(load(dy, i, width), load_gain(job, parameters, i, width))
        gradient = (dxhat - through_mean - xhat * through_variance) * scale
        if given(job.residual):
            prefetch(job.residual, start + i + AHEAD)
            gradient += load(at(job.residual, start), i, width)
        store(dx, i, width, gradient, job.streaming)


@compiled
def backward_block(job: Job, task: int, worker: int) -> None:
    parameters, first_row, last_row = block_of(job, task)
    sums = at(job.block_sums, task * 2 * job.width)
    if given(job.block_sums):
        for i in range(0, 2 * job.width, LANES):
            store(sums, i, 2 * job.width, zeros())
    for row in range(first_row, last_row):
        backward_row(job, row, parameters, sums, at(sums, job.width))


def _blocks(plan: Rows, workers: int) -> int:
    """Into how many blocks each set's rows are cut, so that every worker gets as many."""
    blocks = -(-plan.rows // BLOCK_ROWS)
    return min(plan.rows, blocks + -blocks % workers) if plan.sets % workers else blocks


@checked
def forward(
    plan: Rows, x: Tensor, weight: Tensor | None, bias: Tensor | None, residual: Tensor | None
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Normalize x, or x + residual. Returns y, that sum or None, and what `backward` needs to know."""
    y, summed = new_output(x), None if residual is None else new_output(x)
    # A very short row is hardly larger than its statistics, so the backward pass measures it again.
    remembered = plan.width * x.itemsize > 96 or not plan.centred
    statistics, workers = new_doubles(2 * plan.sets * plan.rows) if remembered else None, workers_for(x)
    blocks = _blocks(plan, workers)
    tensors = x, as_floats(weight), as_floats(bias), statistics, y, residual, summed, None, None
    launch(
        forward_block,
        Job(*tensors, blocks, should_stream(x.nbytes, plan.width), *plan),
        x.dtype,
        plan.sets * blocks,
        workers,
    )
    return y, summed, statistics


@checked
def backward(
    plan: Rows,
    dy: Tensor,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    statistics: Tensor | None,
    dsummed: Tensor | None = None,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """(dx, dweight, dbias). After a residual, `x` is the sum, and its own gradient `dsummed` joins dx."""
    dx, weight, bias, workers = new_output(x), as_floats(weight), as_floats(bias), workers_for(x)
    blocks = _blocks(plan, workers)
    tasks = plan.sets * blocks
    sums = None if weight is None and bias is None else new_floats(tasks * 2 * plan.width)
    tensors = x, weight, bias, statistics, dx, dsummed, None, dy, sums
    launch(
        backward_block,
        Job(*tensors, blocks, should_stream(x.nbytes, plan.width), *plan),
        x.dtype,
        tasks,
        workers,
    )
    if sums is None:
        return dx, None, None
    return dx, *add_blocks(sums, plan.sets, blocks, plan.width, weight, bias)
