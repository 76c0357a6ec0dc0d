"""Recurrent cells with normalization. Weights have the names, shapes and gate order of torch's cells."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.nn.functional import linear

from .. import functional
from ..functional import checks
from ..functional.frames import Lengths
from .layernorm import LayerNorm
from .sequences import FrameBatchNorm, SequenceBatchNorm

State = Any  # h, or (h, c) in an LSTM, each (N, H)


class Cell(torch.nn.Module):
    """A cell in two parts: the input term, which needs no state, and the step that advances the state."""

    input_norm: Any
    gates: int

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.input_size, self.hidden_size = input_size, hidden_size
        bound, rows = hidden_size**-0.5, self.gates * hidden_size
        self.weight_ih = Parameter(torch.empty(rows, input_size).uniform_(-bound, bound))
        self.weight_hh = Parameter(torch.empty(rows, hidden_size).uniform_(-bound, bound))

    def start(self, x: Tensor) -> State:
        """The state of zeros for the batch x."""
        h = x.new_zeros(len(x), self.hidden_size)
        return (h, h) if self.gates == 4 else h

    def input_terms(self, x: Tensor, lengths: Lengths = None) -> Tensor:
        """The normalized input terms of all steps of x, (N, T, I)."""
        return self.input_norm(linear(x, self.weight_ih))

    def advance(self, term: Tensor, state: State, step: int, live: Tensor | None) -> State:
        """The next state. Only the rows that `live`, (N,), marks are real; None marks all."""
        raise NotImplementedError

    def forward(self, x: Tensor, state: State = None) -> State:
        """The state after x, (N, I)."""
        self._check(x)
        return self.advance(self.input_terms(x), self.start(x) if state is None else state, 0, None)

    def _check(self, x: Tensor) -> None:
        checks.check_input(type(self).__name__, x, "(N, I)", 2, 2)
        checks.check_channels(self, x, -1, self.input_size)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}"


class _BatchNormCell(Cell):
    def __init__(self, input_size: int, hidden_size: int, max_steps: int | None, statistics: str) -> None:
        if statistics not in ("frame", "sequence"):
            raise ValueError(f'expected the statistics "frame" or "sequence", got {statistics!r}')
        super().__init__(input_size, hidden_size)
        self.framewise, width = statistics == "frame", self.gates * hidden_size
        self.input_norm = FrameBatchNorm(width, max_steps) if self.framewise else SequenceBatchNorm(width)  # type: ignore[arg-type]

    def input_terms(self, x: Tensor, lengths: Lengths = None) -> Tensor:
        return self.input_norm(linear(x, self.weight_ih), lengths)

    def forward(self, x: Tensor, state: State, step: int) -> State:  # type: ignore[override]
        """The state after x, (N, I), which is the input at `step`. A state of None means zeros."""
        self._check(x)
        if self.framewise:
            term = self.input_norm.step(linear(x, self.weight_ih), step)
        elif self.training:
            raise ValueError(
                f"{type(self).__name__} needs whole sequences to train with sequence-wise statistics; "
                "use the sequence module, or call eval()"
            )
        else:
            term = self.input_terms(x[:, None])[:, 0]
        return self.advance(term, self.start(x) if state is None else state, step, None)


class BatchNormRNNCell(_BatchNormCell):
    """One step of an RNN with BatchNorm on its input term: h = tanh(BN(x W_x^T) + h W_h^T).

    Parameters
    ----------
    input_size, hidden_size : int
        The features of a frame, I, and of the state, H.
    max_steps : int or None
        The number of steps that have running statistics of their own. Frame-wise statistics need it.
    statistics : "frame" or "sequence"
        Whether each step has its own statistics, or all steps are pooled. Pooling leaks the future.

    Shapes
    ------
    x : (N, I)
    state, output : (N, H)

    See Also
    --------
    functional.rnn_step

    References
    ----------
    :ref:`rnn-where`

    Examples
    --------
    >>> cell = normref.nn.BatchNormRNNCell(3, 5, max_steps=10)
    >>> h = cell(torch.randn(4, 3), None, step=0)
    >>> cell(torch.randn(4, 3), h, step=1).shape
    torch.Size([4, 5])
    """

    gates = 1

    def __init__(
        self, input_size: int, hidden_size: int, max_steps: int | None = None, statistics: str = "frame"
    ) -> None:
        super().__init__(input_size, hidden_size, max_steps, statistics)

    def advance(self, term: Tensor, state: State, step: int, live: Tensor | None) -> State:
        return functional.rnn_step(term, state, self.weight_hh)


class BatchNormLSTMCell(_BatchNormCell):
    """An LSTM with BatchNorm on its input term, its hidden term, and the cell on its way to the output.

    All three scales start at 0.1.

    Parameters
    ----------
    max_steps : int
        The number of steps that have running statistics of their own.
    statistics : "frame" or "sequence"
        Those of the input term. The other two are always frame-wise.

    Shapes
    ------
    x : (N, I)
    state, output : (h, c), each (N, H)

    See Also
    --------
    functional.lstm_step, BatchNormRNNCell

    References
    ----------
    :ref:`rnn-lstm`

    Examples
    --------
    >>> cell = normref.nn.BatchNormLSTMCell(3, 5, max_steps=10)
    >>> h, c = cell(torch.randn(4, 3), None, step=0)
    >>> h.shape, c.shape
    (torch.Size([4, 5]), torch.Size([4, 5]))
    """

    gates = 4

    def __init__(self, input_size: int, hidden_size: int, max_steps: int, statistics: str = "frame") -> None:
        super().__init__(input_size, hidden_size, max_steps, statistics)
        self.hidden_norm = FrameBatchNorm(4 * hidden_size, max_steps)
        self.hidden_norm.register_parameter("bias", None)  # the input term's bias serves both
        self.cell_norm = FrameBatchNorm(hidden_size, max_steps)
        for norm in (self.input_norm, self.hidden_norm, self.cell_norm):
            torch.nn.init.constant_(norm.weight, 0.1)  # at 1, gradients through time are ill-scaled

    def advance(self, term: Tensor, state: State, step: int, live: Tensor | None) -> State:
        return functional.lstm_step(
            term,
            *_pair(self, state),
            self.weight_hh,
            lambda hidden: self.hidden_norm.step(hidden, step, live),
            lambda c: self.cell_norm.step(c, step, live),
        )


class LayerNormLSTMCell(Cell):
    """An LSTM with LayerNorm on its input term, its hidden term, and the cell on its way to the output.

    Shapes
    ------
    x : (N, I)
    state, output : (h, c), each (N, H)

    See Also
    --------
    functional.lstm_step, BatchNormRNNCell

    References
    ----------
    :ref:`ln-recurrent`

    Examples
    --------
    >>> cell = normref.nn.LayerNormLSTMCell(3, 5)
    >>> h, c = cell(torch.randn(4, 3))
    >>> h.shape, c.shape
    (torch.Size([4, 5]), torch.Size([4, 5]))
    """

    gates = 4

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__(input_size, hidden_size)
        self.input_norm = LayerNorm(4 * hidden_size)
        self.hidden_norm = LayerNorm(4 * hidden_size, bias=False)  # the input term's bias serves both
        self.cell_norm = LayerNorm(hidden_size)

    def advance(self, term: Tensor, state: State, step: int, live: Tensor | None) -> State:
        return functional.lstm_step(
            term, *_pair(self, state), self.weight_hh, self.hidden_norm, self.cell_norm
        )


class LayerNormGRUCell(Cell):
    """A GRU with LayerNorm on its input and hidden terms: the two gates together, the candidate apart.

    Shapes
    ------
    x : (N, I)
    state, output : (N, H)

    See Also
    --------
    functional.gru_step, BatchNormRNNCell

    References
    ----------
    :ref:`ln-recurrent`

    Examples
    --------
    >>> cell = normref.nn.LayerNormGRUCell(3, 5)
    >>> h = cell(torch.randn(4, 3))
    >>> cell(torch.randn(4, 3), h).shape
    torch.Size([4, 5])
    """

    gates = 3

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__(input_size, hidden_size)
        self.input_norm = LayerNorm(2 * hidden_size)
        self.hidden_norm = LayerNorm(2 * hidden_size, bias=False)  # the input term's bias serves both
        self.input_candidate_norm = LayerNorm(hidden_size)
        self.hidden_candidate_norm = LayerNorm(hidden_size)

    def input_terms(self, x: Tensor, lengths: Lengths = None) -> Tensor:
        gates, candidate = (linear(x, weight) for weight in self.weight_ih.split(2 * self.hidden_size))
        return torch.cat([self.input_norm(gates), self.input_candidate_norm(candidate)], -1)

    def advance(self, term: Tensor, state: State, step: int, live: Tensor | None) -> State:
        return functional.gru_step(term, state, self.weight_hh, self.hidden_norm, self.hidden_candidate_norm)


def _pair(cell: Cell, state: State) -> tuple[Tensor, Tensor]:
    if not isinstance(state, (tuple, list)) or len(state) != 2:
        raise TypeError(f"{type(cell).__name__} expected the state (h, c), got {type(state).__name__}")
    return state[0], state[1]
