"""Local response normalization, a stencil along the channels.

A task is a tile: all channels of a few adjacent positions. Its squares are copied into scratch memory
between two margins of zeros, so a window's sum needs no special case at the first and last channels.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ..bounds import checked
from ..plans import Window
from .elementary import inverse_power
from .launch import Floats, Pinned, Values, Vector, compiled, launch, new_output, should_stream, workers_for
from .memory import at, load, prefetch, store
from .vectors import LANES, zeros

TILE_VALUES = 1 << 15  # so that a tile and its scratch fit a core's own cache


class Job(NamedTuple):
    x: Values
    dy: Values
    output: Values  # y, or dx
    scratch: Floats  # (workers, 3, room), all zero at first
    room: int
    breadth: int  # the positions in a tile
    streaming: bool
    outer: int
    channels: int
    inner: int
    size: Pinned[int]
    alpha: float
    beta: float
    k: float


@compiled
def tile_of(job: Job, task: int) -> tuple[int, int, int]:
    """Where a tile starts, how many contiguous runs it has, and how long they are."""
    if job.breadth == job.inner:
        return task * job.channels * job.inner, 1, job.channels * job.inner
    sample, tile = divmod(task, -(-job.inner // job.breadth))
    position = tile * job.breadth
    return sample * job.channels * job.inner + position, job.channels, min(job.breadth, job.inner - position)


@compiled
def buffer(job: Job, worker: int, which: int) -> Floats:
    return at(job.scratch, (3 * worker + which) * job.room + job.size // 2 * job.breadth)


@compiled
def window_sum(job: Job, values: Floats, index: int, before: int) -> Vector:
    result, start = zeros(), index - before * job.breadth
    for _ in range(job.size):
        result += load(values, start, start + LANES)
        start += job.breadth
    return result


@compiled
def square_tile(job: Job, start: int, runs: int, length: int, squares: Floats) -> None:
    for run in range(runs):
        x = at(job.x, start + run * job.inner)
        for i in range(0, length, LANES):
            prefetch(x, i + 2 * job.inner if runs > 1 else i + 1024)
            value = load(x, i, length)
            store(at(squares, run * job.breadth), i, length, value * value)


@compiled
def forward_tile(job: Job, task: int, worker: int) -> None:
    start, runs, length = tile_of(job, task)
    squares = buffer(job, worker, 0)
    square_tile(job, start, runs, length, squares)
    for run in range(runs):
        first, local = start + run * job.inner, run * job.breadth
        for i in range(0, length, LANES):
            base = window_sum(job, squares, local + i, job.size // 2) * job.alpha + job.k
            y = load(at(job.x, first), i, length) * inverse_power(base, job.beta)
            store(at(job.output, first), i, length, y, job.streaming)


@compiled
def backward_tile(job: Job, task: int, worker: int) -> None:
    start, runs, length = tile_of(job, task)
    squares, direct, shared = buffer(job, worker, 0), buffer(job, worker, 1), buffer(job, worker, 2)
    square_tile(job, start, runs, length, squares)
    for run in range(runs):
        first, local = start + run * job.inner, run * job.breadth
        for i in range(0, length, LANES):
            prefetch(job.dy, first + (i + 2 * job.inner if runs > 1 else i + 1024))
            base = window_sum(job, squares, local + i, job.size // 2) * job.alpha + job.k
            scaled = load(at(job.dy, first), i, length) * inverse_power(base, job.beta)
            store(at(direct, local), i, length, scaled)
            store(at(shared, local), i, length, scaled * load(at(job.x, first), i, length) / base)
    for run in range(runs):
        first, local = start + run * job.inner, run * job.breadth
        for i in range(0, length, LANES):
            # A channel sits in the windows of its neighbours, and those lie the other way round.
            neighbours = window_sum(job, shared, local + i, (job.size - 1) // 2)
            through_neighbours = load(at(job.x, first), i, length) * neighbours * (2 * job.alpha * job.beta)
            dx = load(at(direct, local), i, length) - through_neighbours
            store(at(job.output, first), i, length, dx, job.streaming)


def _run(kernel: Callable[..., None], plan: Window, x: Tensor, dy: Tensor | None) -> Tensor:
    workers, output = workers_for(x), new_output(x)
    values = min(TILE_VALUES, x.numel() // (4 * workers))
    breadth = min(plan.inner, max(4, values // plan.channels // LANES) * LANES)
    room = (plan.channels + plan.size) * breadth + 2 * LANES
    scratch = torch.zeros(workers * 3 * room, dtype=torch.float32, device="cpu")
    job = Job(
        x,
        dy,
        output,
        scratch,
        room,
        breadth,
        should_stream(x.nbytes, plan.inner * plan.channels if breadth == plan.inner else plan.inner),
        *plan,
    )
    launch(kernel, job, x.dtype, plan.outer * -(-plan.inner // breadth), workers)
    return output


@checked
def forward(plan: Window, x: Tensor) -> Tensor:
    """y, for positive k and beta and an alpha of at least 0."""
    return _run(forward_tile, plan, x, None)


@checked
def backward(plan: Window, dy: Tensor, x: Tensor) -> Tensor:
    """dx."""
    return _run(backward_tile, plan, x, dy)
