"""Normalizing one time step of padded sequences, for the kernels that go through time.

A step is a matrix with a row for each sequence. Only rows that reach the step are live. A block is what
one call normalizes: a whole row in LayerNorm, or one vector of columns in BatchNorm, a statistic a lane.
"""

from typing import NamedTuple

from torch import Tensor

from .launch import Doubles, Floats, Integers, Values, Vector, compiled, new_doubles
from .memory import at, given, load, prefetch, read, store, within
from .vectors import LANES, narrow, sqrt, total, where_at_most, widen, zeros

MEAN, VARIANCE, SCALE = range(3)
AHEAD = 2 * LANES
# A page of float64. A core fetches that far ahead, and would keep taking the next worker's sums away.
GAP = 512


class Matrix(NamedTuple):
    values: Values
    stride: int


class Block(NamedTuple):
    first_row: int
    last_row: int
    start: int
    stop: int


class Norm(NamedTuple):
    x: Matrix
    weight: Floats
    bias: Floats
    statistics: Doubles  # (3, length): a mean, a variance and a scale for each row, or for each column
    length: int
    by_rows: bool
    measured: bool  # or else the statistics are running ones, and in place already
    eps: float
    lengths: Integers
    step: int


@compiled
def get(matrix: Matrix, row: int, column: int, stop: int) -> Vector:
    return load(at(matrix.values, row * matrix.stride), column, stop)


@compiled
def put(matrix: Matrix, row: int, column: int, stop: int, vector: Vector) -> None:
    store(at(matrix.values, row * matrix.stride), column, stop, vector)


@compiled
def is_live(norm: Norm, row: int) -> bool:
    return not given(norm.lengths) or norm.lengths[row] > norm.step


@compiled
def statistic(norm: Norm, kind: int, row: int, column: int, stop: int) -> Vector:
    table = at(norm.statistics, kind * norm.length)
    return widen(zeros()) + table[row] if norm.by_rows else load(table, column, stop)


@compiled
def average(norm: Norm, block: Block, sums: Vector, live_rows: int) -> Vector:
    if norm.by_rows:
        return widen(zeros()) + total(sums) / (block.stop - block.start)
    return sums * (1 / live_rows)


@compiled
def measure(norm: Norm, block: Block) -> None:
    first_row, last_row, start, stop = block
    first, last = (first_row, last_row) if norm.by_rows else (start, stop)
    variance = load(at(norm.statistics, VARIANCE * norm.length), first, first if norm.measured else last)
    if norm.measured:
        origin = linear = square = widen(zeros())
        live_rows = 0
        for row in range(first_row, last_row):
            if is_live(norm, row):
                x, live_rows = at(norm.x.values, row * norm.x.stride), live_rows + 1
                if live_rows == 1:
                    origin = widen(zeros() + read(x, start) if norm.by_rows else load(x, start, stop))
                for column in range(start, stop, LANES):
                    prefetch(x, column + AHEAD)
                    distance = within(widen(load(x, column, stop)) - origin, column, stop)
                    linear, square = linear + distance, square + distance * distance
        shift, zero = average(norm, block, linear, live_rows), widen(zeros())
        variance = average(norm, block, square, live_rows) - shift * shift
        variance = where_at_most(variance, zero, zero, variance)
        store(at(norm.statistics, MEAN * norm.length), first, last, origin + shift)
        store(at(norm.statistics, VARIANCE * norm.length), first, last, variance)
    store(at(norm.statistics, SCALE * norm.length), first, last, 1 / sqrt(variance + norm.eps))


@compiled
def standardized(norm: Norm, row: int, column: int, stop: int) -> Vector:
    distance = widen(get(norm.x, row, column, stop)) - statistic(norm, MEAN, row, column, stop)
    return within(distance * statistic(norm, SCALE, row, column, stop), column, stop)


@compiled
def gain(norm: Norm, column: int, stop: int) -> Vector:
    return load(norm.weight, column, stop) if given(norm.weight) else zeros() + 1


@compiled
def normalized(norm: Norm, row: int, column: int, stop: int) -> Vector:
    y = narrow(standardized(norm, row, column, stop)) * gain(norm, column, stop)
    return y + load(norm.bias, column, stop) if given(norm.bias) else y


def new_sums(workers: int, width: int) -> Tensor:
    """Each worker's two rows of zeros, for the gradients of a weight and a bias. A row ends in a gap."""
    return new_doubles(workers, 2, width + GAP).zero_()


@compiled
def sums_of(sums: Doubles, worker: int, width: int) -> Matrix:
    return Matrix(at(sums, worker * 2 * (width + GAP)), width + GAP)


@compiled
def differentiate(norm: Norm, block: Block, dy: Matrix, dx: Matrix, sums: Matrix) -> None:
    """Write dx, which may be dy. The two rows of `sums` gain the weight's gradient and the bias's."""
    first_row, last_row, start, stop = block
    linear = product = widen(zeros())
    live_rows = 0
    for row in range(first_row, last_row):
        if is_live(norm, row):
            live_rows += 1
            for column in range(start, stop, LANES):
                prefetch(norm.x.values, row * norm.x.stride + column + AHEAD)
                prefetch(dy.values, row * dy.stride + column + AHEAD)
                xhat, upstream = standardized(norm, row, column, stop), widen(get(dy, row, column, stop))
                put(sums, 0, column, stop, get(sums, 0, column, stop) + upstream * xhat)
                put(sums, 1, column, stop, get(sums, 1, column, stop) + upstream)
                dxhat = upstream * widen(gain(norm, column, stop))
                linear, product = linear + dxhat, product + dxhat * xhat
    linear, product = average(norm, block, linear, live_rows), average(norm, block, product, live_rows)
    for row in range(first_row, last_row):
        for column in range(start, stop, LANES):
            prefetch(dx.values, row * dx.stride + column + AHEAD)
            gradient = widen(zeros())
            if is_live(norm, row):
                gradient = widen(get(dy, row, column, stop)) * widen(gain(norm, column, stop))
                if norm.measured:
                    gradient = gradient - linear - standardized(norm, row, column, stop) * product
                gradient = gradient * statistic(norm, SCALE, row, column, stop)
            put(dx, row, column, stop, narrow(gradient))
