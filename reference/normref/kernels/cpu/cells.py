"""The normalized LSTM and GRU in float32. Each time step is torch's matrix product and then one launch.

A cell has two norms: the LSTM's of its hidden term and of c, and the GRU's of its gates' hidden term and
of its candidate's. A task is one sequence under LayerNorm, and one vector of units under BatchNorm. The
backward pass computes the gates again, and finds the weight's gradient in one product at the end.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...torch_internals import packed_product
from ..bounds import checked
from ..plans import Recurrence
from .elementary import sigmoid, tanh
from .frames import parameter_gradients
from .launch import (
    Doubles,
    Floats,
    Integers,
    Pinned,
    Vector,
    as_floats,
    compiled,
    new_doubles,
    new_floats,
    new_output,
    stepping,
    workers_for,
)
from .memory import at
from .steps import (
    Block,
    Matrix,
    Norm,
    differentiate,
    get,
    is_live,
    measure,
    new_sums,
    normalized,
    put,
    sums_of,
)
from .vectors import LANES, zeros

LSTM_GATES = 4


class Job(NamedTuple):
    step: int
    terms: Floats  # (N, T, gates * H), the input terms
    lengths: Integers
    hidden: Floats  # (T, N, gates * H), the hidden terms before their norms
    h: Floats  # (T + 1, N, H), from the first state on
    c: Floats
    first_weight: Floats
    first_bias: Floats
    second_weight: Floats
    second_bias: Floats
    first_statistics: Doubles
    second_statistics: Doubles
    outputs: Floats  # (N, T, H), or their gradient
    dterms: Floats
    dhidden: Floats
    dh: Floats  # (N, H), carried from step to step
    dc: Floats
    scratch: Floats  # (N, H), the gradient of the second norm's output
    first_sums: Doubles
    second_sums: Doubles
    samples: int
    steps: int
    units: int
    gates: Pinned[int]
    by_rows: Pinned[bool]
    measured: int
    first_eps: float
    second_eps: float


@compiled
def by_sample(job: Job, values: Floats, width: int) -> Matrix:
    """This step of (N, T, width)."""
    return Matrix(at(values, job.step * width), job.steps * width)


@compiled
def by_step(job: Job, values: Floats, width: int, later: int, column: int) -> Matrix:
    """This step or a later one of (T, N, width), from a column on."""
    return Matrix(at(values, (job.step + later) * job.samples * width + column), width)


@compiled
def first_width(job: Job) -> int:
    return job.units * (4 if job.gates == LSTM_GATES else 2)


@compiled
def norm_of(
    job: Job, x: Matrix, width: int, weight: Floats, bias: Floats, table: Doubles, eps: float
) -> Norm:
    count, measured = job.samples if job.by_rows else width, job.step < job.measured
    statistics = at(table, job.step * 3 * count)
    return Norm(x, weight, bias, statistics, count, job.by_rows != 0, measured, eps, job.lengths, job.step)


@compiled
def norms_of(job: Job) -> tuple[Norm, Norm]:
    units, width = job.units, job.gates * job.units
    x = by_step(job, job.hidden, width, 0, 0)
    first = norm_of(
        job, x, first_width(job), job.first_weight, job.first_bias, job.first_statistics, job.first_eps
    )
    x = (
        by_step(job, job.c, units, 1, 0)
        if job.gates == LSTM_GATES
        else by_step(job, job.hidden, width, 0, 2 * units)
    )
    return first, norm_of(
        job, x, units, job.second_weight, job.second_bias, job.second_statistics, job.second_eps
    )


@compiled
def block_of(job: Job, task: int) -> Block:
    if job.by_rows:
        return Block(task, task + 1, 0, job.units)
    return Block(0, job.samples, task * LANES, min(job.units, (task + 1) * LANES))


@compiled
def gate_blocks(job: Job) -> range:
    return range(1 if job.by_rows else job.gates)


@compiled
def gate_block(job: Job, block: Block, gate: int) -> Block:
    """A task's share of the first norm: its whole row, or its units of one gate."""
    stop = first_width(job) if job.by_rows else gate * job.units + block.stop
    return Block(block.first_row, block.last_row, gate * job.units + block.start, stop)


@compiled
def gate_input(job: Job, first: Norm, gate: int, row: int, unit: int, stop: int) -> Vector:
    column, stop = gate * job.units + unit, gate * job.units + stop
    term = get(by_sample(job, job.terms, job.gates * job.units), row, column, stop)
    return term + normalized(first, row, column, stop)


@compiled
def lstm_gates(job: Job, first: Norm, row: int, unit: int, stop: int) -> tuple[Vector, Vector, Vector]:
    """The gates that write and forget, and the candidate."""
    write, forget = gate_input(job, first, 0, row, unit, stop), gate_input(job, first, 1, row, unit, stop)
    return sigmoid(write), sigmoid(forget), tanh(gate_input(job, first, 2, row, unit, stop))


@compiled
def lstm_reading(
    job: Job, first: Norm, second: Norm, row: int, unit: int, stop: int
) -> tuple[Vector, Vector]:
    """The gate that reads, and what it reads."""
    return sigmoid(gate_input(job, first, 3, row, unit, stop)), tanh(normalized(second, row, unit, stop))


@compiled
def gru_gates(job: Job, first: Norm, second: Norm, row: int, unit: int, stop: int) -> tuple[Vector, ...]:
    """The gates that reset and retain, the candidate, and its hidden term."""
    reset, hidden = sigmoid(gate_input(job, first, 0, row, unit, stop)), normalized(second, row, unit, stop)
    term = get(by_sample(job, job.terms, 3 * job.units), row, 2 * job.units + unit, 2 * job.units + stop)
    return reset, sigmoid(gate_input(job, first, 1, row, unit, stop)), tanh(term + reset * hidden), hidden


@compiled
def forward_step(job: Job, task: int, worker: int) -> None:
    (first, second), block, units = norms_of(job), block_of(job, task), job.units
    first_row, last_row, start, stop = block
    for gate in gate_blocks(job):
        measure(first, gate_block(job, block, gate))
    for row in range(first_row, last_row if job.gates == LSTM_GATES else 0):
        for unit in range(start, stop, LANES):
            c = get(by_step(job, job.c, units, 0, 0), row, unit, stop)
            if is_live(first, row):
                write, forget, candidate = lstm_gates(job, first, row, unit, stop)
                c = forget * c + write * candidate
            put(second.x, row, unit, stop, c)
    measure(second, block)
    for row in range(first_row, last_row):
        for unit in range(start, stop, LANES):
            h = get(by_step(job, job.h, units, 0, 0), row, unit, stop)
            if is_live(first, row) and job.gates == LSTM_GATES:
                read, value = lstm_reading(job, first, second, row, unit, stop)
                h = read * value
            elif is_live(first, row):
                _, retain, candidate, _ = gru_gates(job, first, second, row, unit, stop)
                h = candidate + retain * (h - candidate)
            put(by_step(job, job.h, units, 1, 0), row, unit, stop, h)
            put(by_sample(job, job.outputs, units), row, unit, stop, h if is_live(first, row) else zeros())


@compiled
def put_dgate(job: Job, gate: int, row: int, unit: int, stop: int, gradient: Vector) -> None:
    dterms = by_sample(job, job.dterms, job.gates * job.units)
    put(dterms, row, gate * job.units + unit, gate * job.units + stop, gradient)


@compiled
def back_from_h(job: Job, first: Norm, second: Norm, row: int, unit: int, stop: int) -> None:
    """From h to the second norm's output, and to the gates on that way."""
    carried, scratch = Matrix(job.dh, job.units), Matrix(job.scratch, job.units)
    dh = get(carried, row, unit, stop) + get(by_sample(job, job.outputs, job.units), row, unit, stop)
    if job.gates == LSTM_GATES:
        read, value = lstm_reading(job, first, second, row, unit, stop)
        put_dgate(job, 3, row, unit, stop, dh * value * read * (1 - read))
        put(scratch, row, unit, stop, dh * read * (1 - value * value))
        put(carried, row, unit, stop, zeros())
    else:
        reset, retain, candidate, hidden = gru_gates(job, first, second, row, unit, stop)
        h = get(by_step(job, job.h, job.units, 0, 0), row, unit, stop)
        dcandidate = dh * (1 - retain) * (1 - candidate * candidate)
        put_dgate(job, 0, row, unit, stop, dcandidate * hidden * reset * (1 - reset))
        put_dgate(job, 1, row, unit, stop, dh * (h - candidate) * retain * (1 - retain))
        put_dgate(job, 2, row, unit, stop, dcandidate)
        put(scratch, row, unit, stop, dcandidate * reset)
        put(carried, row, unit, stop, dh * retain)


@compiled
def back_from_c(job: Job, first: Norm, row: int, unit: int, stop: int) -> None:
    carried, c = Matrix(job.dc, job.units), get(by_step(job, job.c, job.units, 0, 0), row, unit, stop)
    dc = get(carried, row, unit, stop) + get(Matrix(job.scratch, job.units), row, unit, stop)
    write, forget, candidate = lstm_gates(job, first, row, unit, stop)
    put_dgate(job, 0, row, unit, stop, dc * candidate * write * (1 - write))
    put_dgate(job, 1, row, unit, stop, dc * c * forget * (1 - forget))
    put_dgate(job, 2, row, unit, stop, dc * write * (1 - candidate * candidate))
    put(carried, row, unit, stop, dc * forget)


@compiled
def backward_step(job: Job, task: int, worker: int) -> None:
    (first, second), block, units = norms_of(job), block_of(job, task), job.units
    first_row, last_row, start, stop = block
    width, scratch, is_lstm = job.gates * units, Matrix(job.scratch, units), job.gates == LSTM_GATES
    for row in range(first_row, last_row):
        for unit in range(start, stop, LANES):
            if is_live(first, row):
                back_from_h(job, first, second, row, unit, stop)
            else:
                for gate in range(job.gates):
                    put_dgate(job, gate, row, unit, stop, zeros())
    dsecond = scratch if is_lstm else by_step(job, job.dhidden, width, 0, 2 * units)
    differentiate(second, block, scratch, dsecond, sums_of(job.second_sums, worker, units))
    for row in range(first_row, last_row if is_lstm else 0):
        for unit in range(start, stop if is_live(first, row) else 0, LANES):
            back_from_c(job, first, row, unit, stop)
    dterms, dhidden = by_sample(job, job.dterms, width), by_step(job, job.dhidden, width, 0, 0)
    sums = sums_of(job.first_sums, worker, first_width(job))
    for gate in gate_blocks(job):
        differentiate(first, gate_block(job, block, gate), dterms, dhidden, sums)


def _launcher(
    kernel: Callable[..., None], plan: Recurrence, workers: int, *tensors: Any
) -> Callable[[int], None]:
    tasks = plan.samples if plan.by_rows else -(-plan.units // LANES)
    return stepping(kernel, Job._make([0, *tensors, *plan]), torch.float32, tasks, workers)


def _h_and_c(state: Tensor) -> tuple[Tensor, Tensor | None]:
    return state[0], state[1] if len(state) > 1 else None


def _packed(plan: Recurrence, weight: Tensor) -> Callable[[Tensor], Tensor] | None:
    """`torch.mm` lays the weight out anew at every step. With enough work, it pays to do that once."""
    pays = plan.units >= 256 and plan.samples >= 4 and plan.units * plan.steps >= 8192
    return packed_product(weight, plan.samples) if pays else None


def _workers(hidden: Tensor) -> int:
    """Each value costs several times what it does in a plain norm."""
    return workers_for(hidden[0].expand(4, -1, -1))


@checked
def forward(
    plan: Recurrence,
    x: Tensor,
    lengths: Tensor | None,
    state: Tensor,
    weight: Tensor,
    first_weight: Tensor | None,
    first_bias: Tensor | None,
    second_weight: Tensor | None,
    second_bias: Tensor | None,
    *,
    track: Callable[[Tensor, Tensor], None],
) -> tuple[Tensor, ...]:
    """From the input terms x and the first `state`, (1 or 2, N, H): the results, and what `backward` needs.

    The results are the outputs and then the last state, flat. `track` is as in `frames.forward`.
    """
    samples, steps, units = plan[:3]
    hidden, states = new_output(x).view(steps, samples, -1), new_floats(len(state), steps + 1, samples, units)
    states[:, 0] = state.detach()
    statistics = [new_doubles(steps, 3, samples if plan.by_rows else width) for width in plan.widths]
    results = new_floats(plan.sizes()["dresults"])
    parameters = map(as_floats, (first_weight, first_bias, second_weight, second_bias))
    tensors = x, lengths, hidden, *_h_and_c(states), *parameters, *statistics, results, *[None] * 7
    run, transposed = _launcher(forward_step, plan, _workers(hidden), *tensors), weight.detach().T
    packed = _packed(plan, weight)
    for step, (h, term) in enumerate(zip(states[0, :-1].unbind(), hidden.unbind(), strict=True)):
        if step == plan.measured:
            track(*statistics)
        if packed:
            term.copy_(packed(h))
        else:
            torch.mm(h, transposed, out=term)
        run(step)
    if plan.measured == steps:
        track(*statistics)
    results[-state.numel() :] = states[:, -1].flatten()
    return results, hidden, states, *statistics


@checked
def backward(
    plan: Recurrence,
    dresults: Tensor,
    x: Tensor,
    lengths: Tensor | None,
    state: Tensor,
    weight: Tensor,
    first_weight: Tensor | None,
    first_bias: Tensor | None,
    second_weight: Tensor | None,
    second_bias: Tensor | None,
    hidden: Tensor,
    states: Tensor,
    first_statistics: Tensor,
    second_statistics: Tensor,
) -> tuple[Tensor | None, ...]:
    """The gradients of x, `state`, `weight` and the norms' parameters."""
    dx, dhidden, workers = new_output(x), new_output(hidden), _workers(hidden)
    dstate = dresults[-state.numel() :].view(state.shape).clone()
    sums = [new_sums(workers, width) for width in plan.widths]
    parameters = first_weight, first_bias, second_weight, second_bias
    known = (
        x,
        lengths,
        hidden,
        *_h_and_c(states),
        *map(as_floats, parameters),
        first_statistics,
        second_statistics,
    )
    dh = dstate[0]
    gradients = dresults, dx, dhidden, *_h_and_c(dstate), torch.empty_like(dh), *sums
    run = _launcher(backward_step, plan, workers, *known, *gradients)
    packed = _packed(plan, weight.T)
    for step, dterm in reversed(list(enumerate(dhidden.unbind()))):
        run(step)
        if packed:
            dh += packed(dterm)
        else:
            dh.addmm_(dterm, weight)
    dweight = dhidden.flatten(0, 1).T @ states[0, :-1].flatten(0, 1)
    dfirst, dsecond = (
        parameter_gradients(sums[0], *parameters[:2]),
        parameter_gradients(sums[1], *parameters[2:]),
    )
    return dx, dstate, dweight, *dfirst, *dsecond
