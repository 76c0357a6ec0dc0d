"""What a kernel is told about its tensors. `sizes` gives the values in each, by its argument's name."""

from typing import NamedTuple

NO_ACTIVATION, RELU, SILU, RELU6 = range(4)


class Rows(NamedTuple):
    """Memory is (sets, rows, width), and each row has its own statistic: LayerNorm, RMSNorm, adaLN.

    Weight and bias are (sets, width), and `offset` is added to the weight.
    """

    sets: int
    rows: int
    width: int
    eps: float
    centred: bool
    offset: float = 0.0

    def sizes(self) -> dict[str, int]:
        rows, parameter = self.sets * self.rows, self.sets * self.width
        return {
            "x": rows * self.width,
            "statistics": 2 * rows,
            "weight": parameter,
            "bias": parameter,
            "alpha": 1,
        }


class Channels(NamedTuple):
    """Memory is (samples, channels, positions), or (samples, positions, channels) if `channels_last`.

    A statistic pools all positions of `pooled_samples` adjacent samples and `pooled_channels` adjacent
    channels, which makes `pooled_values` real ones. That covers BatchNorm, GroupNorm and InstanceNorm.
    Weight and bias are (channels,), or (batches, channels) if `per_batch`. With `unit_length`, the divisor
    is the root of the sum of squares, or of eps if that is more. Only the CPU's kernels offer it.
    """

    samples: int
    channels: int
    positions: int
    channels_last: bool
    pooled_samples: int
    pooled_channels: int
    pooled_values: int
    eps: float
    activation: int = NO_ACTIVATION
    centred: bool = True
    per_batch: bool = False
    unit_length: bool = False

    @property
    def batches(self) -> int:
        return self.samples // self.pooled_samples

    @property
    def groups(self) -> int:
        return self.channels // self.pooled_channels

    def sizes(self) -> dict[str, int]:
        parameter = self.channels * (self.batches if self.per_batch else 1)
        return {
            "x": self.samples * self.channels * self.positions,
            "statistics": self.batches * self.groups * 2,
            "lengths": self.samples,
            **dict.fromkeys(["weight", "bias", "mean", "variance", "slope"], parameter),
        }


class Window(NamedTuple):
    """Memory is (outer, channels, inner), and LRN's window slides along channels.

    `alpha` multiplies the window's sum.
    """

    outer: int
    channels: int
    inner: int
    size: int
    alpha: float
    beta: float
    k: float

    def sizes(self) -> dict[str, int]:
        return {"x": self.outer * self.channels * self.inner}


class Running(NamedTuple):
    """Statistics are (batches, channels, 2), each of `pooled_values` values. Buffers are (channels,).

    A `momentum` of None gives the cumulative average.
    """

    batches: int
    channels: int
    pooled_values: int
    momentum: float | None

    def sizes(self) -> dict[str, int]:
        buffers = {"running_mean": self.channels, "running_var": self.channels, "batches_tracked": 1}
        return {"statistics": self.batches * self.channels * 2, **buffers}


class Frames(NamedTuple):
    """Memory is (samples, steps, channels). The first `measured` steps use their own statistics."""

    samples: int
    steps: int
    channels: int
    measured: int
    eps: float

    def sizes(self) -> dict[str, int]:
        step = self.steps * self.channels
        parameters = {"weight": self.channels, "bias": self.channels}
        return {"x": self.samples * step, "lengths": self.samples, "statistics": 3 * step, **parameters}


class Tables(NamedTuple):
    """Running statistics for each step, (max_steps, channels), and the statistics of a `Frames`."""

    samples: int
    steps: int
    channels: int
    measured: int
    max_steps: int
    momentum: float | None

    def sizes(self) -> dict[str, int]:
        tables = dict.fromkeys(["running_mean", "running_var"], self.max_steps * self.channels)
        statistics = 3 * self.steps * self.channels
        return {
            "statistics": statistics,
            "lengths": self.samples,
            "batches_tracked": self.max_steps,
            **tables,
        }


class Recurrence(NamedTuple):
    """An LSTM, with 4 gates, or a GRU, with 3. Its two norms are LayerNorms if `by_rows`."""

    samples: int
    steps: int
    units: int
    gates: int
    by_rows: bool
    measured: int
    first_eps: float
    second_eps: float

    @property
    def widths(self) -> tuple[int, int]:
        """Those of the two norms."""
        return self.units * (4 if self.gates == 4 else 2), self.units

    def sizes(self) -> dict[str, int]:
        h = self.samples * self.units
        state, terms = h * (self.gates - 2), self.steps * self.gates * h
        sizes = {"x": terms, "hidden": terms, "lengths": self.samples, "weight": self.gates * self.units**2}
        sizes |= {"state": state, "states": (self.steps + 1) * state, "dresults": self.steps * h + state}
        for norm, width in zip(("first", "second"), self.widths, strict=True):
            statistics = 3 * self.steps * (self.samples if self.by_rows else width)
            sizes |= {f"{norm}_weight": width, f"{norm}_bias": width, f"{norm}_statistics": statistics}
        return sizes


Plan = Rows | Channels | Window | Running | Frames | Tables | Recurrence
