"""Two ways to take a cell through time, from its input terms, (N, T, gates * H)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import functional
from ..backends import KERNEL_DTYPES
from ..dispatch import run
from ..formulas.sequences import keep, real_frames
from ..functional.frames import live_at_each_step, measured_steps, shared_steps
from ..kernels.plans import Recurrence
from ..operations.steps import CellRun, StepStatistics, has_step_kernels
from ..torch_internals import is_called_plainly
from .cells import BatchNormLSTMCell, Cell, LayerNormGRUCell, LayerNormLSTMCell, State
from .layernorm import LayerNorm
from .sequences import FrameBatchNorm

# The cells that have kernels, with the class and the names of the two norms inside their loop.
NORMS: dict[type, tuple[Any, str, str]] = {
    BatchNormLSTMCell: (FrameBatchNorm, "hidden_norm", "cell_norm"),
    LayerNormLSTMCell: (LayerNorm, "hidden_norm", "cell_norm"),
    LayerNormGRUCell: (LayerNorm, "hidden_norm", "hidden_candidate_norm"),
}


def _parts(state: State) -> tuple[Tensor, ...]:
    return tuple(state) if isinstance(state, (tuple, list)) else (state,)


def _joined(parts: Any) -> State:
    return tuple(parts) if len(parts) > 1 else parts[0]


def step_by_step(
    advance: Callable[..., State], terms: Tensor, lengths: Tensor | None, state: State
) -> tuple[Tensor, State]:
    """The outputs and the last state. A sequence that has ended keeps its state."""
    hidden = []
    for step, (term, live) in enumerate(zip(terms.unbind(1), live_at_each_step(terms, lengths), strict=True)):
        new = _parts(advance(term, state, step, live))
        if live is not None:
            new = tuple(torch.where(live[:, None], *pair) for pair in zip(new, _parts(state), strict=True))
        hidden.append(new[0])
        state = _joined(new)
    outputs = torch.stack(hidden, 1) if hidden else terms.new_zeros(len(terms), 0, _parts(state)[0].shape[-1])
    return outputs if lengths is None else keep(real_frames(outputs, lengths), outputs), state


def _loop(
    plan: Recurrence, lengths: Tensor | None, terms: Tensor, state: Tensor, weight: Tensor, *rest: Any
) -> Tensor:
    """What the kernels compute, from the same arguments."""

    def normalize(index: int, step: int, live: Tensor | None, x: Tensor) -> Tensor:
        settings: Any = *rest[2 * index : 2 * index + 2], (plan.first_eps, plan.second_eps)[index]
        if plan.by_rows:
            return functional.layer_norm(x, x.shape[1:], *settings)
        return functional.step_batch_norm(x, step, *settings, live=live, **rest[4 + index]._asdict())

    def advance(term: Tensor, state: State, step: int, live: Tensor | None) -> State:
        cell: Any = functional.lstm_step if plan.gates == 4 else functional.gru_step
        return cell(
            term, *_parts(state), weight, *(partial(normalize, index, step, live) for index in (0, 1))
        )

    outputs, last = step_by_step(advance, terms, lengths, _joined(state.unbind()))
    return torch.cat([result.flatten() for result in (outputs, *_parts(last))])


def on_kernels(
    cell: Cell, terms: Tensor, lengths: Tensor | None, state: State
) -> tuple[Tensor, State] | None:
    """The same results as `step_by_step`, or None for a cell or tensors that the kernels do not take.

    The kernels work in float32, also for 16 bits and under autocast.
    """
    if torch.compiler.is_compiling() or type(cell) not in NORMS:
        return None
    kind, *names = NORMS[type(cell)]
    norms, parts = [getattr(cell, name) for name in names], _parts(state)
    if not all(type(norm) is kind and is_called_plainly(norm) for norm in norms) or "advance" in vars(cell):
        return None
    (samples, steps, _), units = terms.shape, cell.hidden_size
    plan = Recurrence(
        samples, steps, units, cell.gates, kind is LayerNorm, steps, *(float(n.eps) for n in norms)
    )
    parameters = cell.weight_hh, *(tensor for norm in norms for tensor in (norm.weight, norm.bias))
    given = [tensor for tensor in (terms, *parts, *parameters) if tensor is not None]
    if (
        [getattr(part, "shape", None) for part in parts] != [(samples, units)] * (cell.gates - 2)
        or not has_step_kernels(*given)
        or any(tensor.dtype not in KERNEL_DTYPES for tensor in given)
        or (terms.dtype != torch.float32 and samples * units**2 >= 1 << 20)  # 16-bit products save more
    ):
        return None
    statistics = [StepStatistics() if plan.by_rows else StepStatistics(**norm._state()) for norm in norms]
    if not plan.by_rows:
        shared = shared_steps(terms, lengths)
        first, second = (
            measured_steps(
                type(cell).__name__, terms, lengths, shared, width, norm.weight, norm.bias, norm.eps, running
            )
            for norm, width, running in zip(norms, plan.widths, statistics, strict=True)
        )
        if first is None or first != second:
            return None
        plan = plan._replace(measured=first)
    start, operation = torch.stack(parts), CellRun(plan, lengths, partial(_loop, plan), *statistics)
    results = run(
        operation, terms.float(), start.float(), *(p if p is None else p.float() for p in parameters)
    )
    outputs, *last = results.split([samples * steps * units, *[samples * units] * len(parts)])
    views = outputs.view(samples, steps, units), *(part.view(samples, units) for part in last)
    # Copies, because autograd lets no one change a view of several in place.
    outputs, *last = (view.to(torch.promote_types(terms.dtype, start.dtype), copy=True) for view in views)
    return outputs, _joined(last)
