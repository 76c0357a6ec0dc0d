"""Dynamic Tanh. It has no statistics, so each direction is one pass. The backward one repeats the tanh."""

from typing import NamedTuple

from torch import Tensor

from ..bounds import checked
from ..plans import Rows
from .blocks import add_blocks
from .elementary import tanh
from .launch import (
    Doubles,
    Floats,
    Values,
    as_floats,
    compiled,
    launch,
    new_doubles,
    new_floats,
    new_output,
    should_stream,
    workers_for,
)
from .memory import at, load, prefetch, store
from .rows import AHEAD, BLOCK_ROWS
from .vectors import LANES, total, widen, zeros


class Job(NamedTuple):
    x: Values
    alpha: Floats
    weight: Floats
    bias: Floats
    output: Values  # y, or dx
    dy: Values
    block_sums: Floats
    dalpha: Doubles  # one for each block
    streaming: bool
    blocks: int
    rows: int
    width: int


@compiled
def forward_block(job: Job, task: int, worker: int) -> None:
    width, alpha = job.width, job.alpha[0]
    for row in range(job.rows * task // job.blocks, job.rows * (task + 1) // job.blocks):
        x, y = at(job.x, row * width), at(job.output, row * width)
        for i in range(0, width, LANES):
            prefetch(x, i + AHEAD)
            squashed = tanh(load(x, i, width) * alpha)
            store(
                y, i, width, squashed * load(job.weight, i, width) + load(job.bias, i, width), job.streaming
            )


@compiled
def backward_block(job: Job, task: int, worker: int) -> None:
    width, alpha, dalpha = job.width, job.alpha[0], widen(zeros())
    dweight, dbias = at(job.block_sums, 2 * task * width), at(job.block_sums, (2 * task + 1) * width)
    for i in range(0, 2 * width, LANES):
        store(dweight, i, 2 * width, zeros())
    for row in range(job.rows * task // job.blocks, job.rows * (task + 1) // job.blocks):
        x, dy, dx = at(job.x, row * width), at(job.dy, row * width), at(job.output, row * width)
        for i in range(0, width, LANES):
            prefetch(x, i + AHEAD)
            prefetch(dy, i + AHEAD)
            value, upstream = load(x, i, width), load(dy, i, width)
            squashed = tanh(value * alpha)
            inside = upstream * load(job.weight, i, width) * (1 - squashed * squashed)
            dalpha += widen(inside * value)
            store(dweight, i, width, load(dweight, i, width) + upstream * squashed)
            store(dbias, i, width, load(dbias, i, width) + upstream)
            store(dx, i, width, inside * alpha, job.streaming)
    job.dalpha[task] = total(dalpha)


def _sizes(plan: Rows, x: Tensor, workers: int) -> tuple[bool, int, int, int]:
    """The last fields of a job. Every worker gets as many blocks."""
    rows, width = plan.rows, plan.width
    return should_stream(x.nbytes, width), workers * -(-rows // (workers * BLOCK_ROWS)), rows, width


@checked
def forward(plan: Rows, x: Tensor, alpha: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """y, for a contiguous x."""
    y, workers = new_output(x), workers_for(x)
    sizes = _sizes(plan, x, workers)
    job = Job(x, as_floats(alpha), as_floats(weight), as_floats(bias), y, None, None, None, *sizes)
    launch(forward_block, job, x.dtype, job.blocks, workers)
    return y


@checked
def backward(plan: Rows, dy: Tensor, x: Tensor, alpha: Tensor, weight: Tensor) -> tuple[Tensor | None, ...]:
    """(dx, dalpha, dweight, dbias)."""
    dx, gains, workers = new_output(x), as_floats(weight), workers_for(x)
    _, blocks, _, width = sizes = _sizes(plan, x, workers)
    sums, dalpha = new_floats(blocks * 2 * width), new_doubles(blocks)
    job = Job(x, as_floats(alpha), gains, None, dx, dy, sums, dalpha, *sizes)
    launch(backward_block, job, x.dtype, blocks, workers)
    return dx, dalpha.sum(0, keepdim=True), *add_blocks(sums, 1, blocks, width, gains, gains)
