"""The arithmetic that keeps the kernels accurate.

Moments take one pass: sums of x - origin and of its square, in float64, where the origin is one of the
values. The mean then goes back to float32 in two parts, so that x - mean is exact at any size of mean.
"""

from typing import Any, TypeAlias

from .launch import compiled
from .vectors import like, narrow, sqrt, where_at_most, widen

Wide: TypeAlias = Any  # a float64, or a vector of them


@compiled
def moments_from(origin: Wide, linear: Wide, square: Wide, count: int, centred: bool) -> tuple[Wide, Wide]:
    """The mean and variance, from the sums of x - origin and of its square.

    Uncentred, the origin is 0 and they are 0 and the mean square.
    """
    share, zero = 1 / count, like(linear, 0.0)
    step = linear * share if centred else zero
    variance = square * share - step * step
    return origin + step, where_at_most(variance, zero, zero, variance)


@compiled
def split(mean: Wide) -> tuple[Any, Wide]:
    """The float32 nearest to `mean`, and what that leaves over."""
    high = narrow(mean)
    return high, mean - widen(high)


@compiled
def inverse_deviation(variance: Wide, eps: float) -> Wide:
    return 1 / sqrt(variance + eps)
