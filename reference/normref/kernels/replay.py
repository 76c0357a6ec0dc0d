"""Repeating a call's work, without the checks and the planning that led to it.

On a small tensor those cost more than the kernels do, and they come out the same for tensors of the same
kinds. So a call's allocations, launches and torch operations are recorded on a tape. If it reads a value,
or uses a tensor that it was not given, the tape is abandoned, and such calls go on taking the long way.
"""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from torch import Tensor
from torch.overrides import TorchFunctionMode

from ..torch_internals import allocator_like, is_observed, is_ordinary, likeness_test, tree_leaves
from .bounds import has_its_memory, require_memory

Results = tuple[Any, ...]
# Makes one function of several launches, and gives the tensors that it takes. It checks their memory itself.
Join = Callable[[list[Any]], tuple[Callable[..., None], Sequence[Tensor]]]

ALLOCATIONS = {"empty", "empty_like", "new_empty"}
CONVERSIONS = {"contiguous", "float", "to"}  # which may return the tensor itself
# These read no values. Each attribute, such as the shape, is read through `__get__`.
LOOKS = {"__get__", "__len__", "numel", "stride", "storage_offset", "data_ptr"}
LOOKS |= {"is_contiguous", "is_floating_point"}
MOST_TAPES = 8  # for one function with one shape and the same settings


class _ThisThread(threading.local):
    tape: "Tape | None" = None


_thread = _ThisThread()


class Step(NamedTuple):
    function: Callable[..., Any]
    arguments: Sequence[Any]
    result: Tensor | None = None


class Tape(TorchFunctionMode):
    """One call, in terms of slots: the given tensors, the constants, and then the result of each step."""

    def __init__(self, given: list[Tensor]) -> None:
        super().__init__()
        self.fits, self.complete = likeness_test(given), True
        self.unchecked = {id(tensor) for tensor in given if has_its_memory(tensor)}
        self.given, self.recorded = list(given), list[Step]()
        self.waiting: list[Any] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **kwargs or {}), getattr(func, "__name__", "")
        if not self.complete:
            return result
        if name in ALLOCATIONS:
            self.recorded.append(Step(allocator_like(result), (), result))
        elif not isinstance(result, Tensor):
            self.complete = name in LOOKS
        elif any(map(_holds_tensor, [kwargs, *(each for each in args if not isinstance(each, Tensor))])):
            self.complete = False
        elif not (name in CONVERSIONS and result is args[0]):
            self.add(partial(func, **kwargs) if kwargs else func, args, result)
        return result

    def add(self, function: Callable[..., Any], arguments: Sequence[Any], result: Any = None) -> None:
        """Record a call that reads or writes its tensors."""
        self._join_waiting()
        if unchecked := [each for each in arguments if id(each) in self.unchecked]:
            self.recorded.append(Step(require_memory, unchecked))
            self.unchecked.difference_update(map(id, unchecked))
        self.recorded.append(Step(function, arguments, result))

    def defer(self, join: Join, launch: Any) -> None:
        """Record a launch, to be joined with those that follow it. Allocations between them go first."""
        self.join = join
        self.waiting.append(launch)

    def _join_waiting(self) -> None:
        if self.waiting:
            self.recorded.append(step := Step(*self.join(self.waiting)))
            self.unchecked.difference_update(map(id, step.arguments))
            self.waiting = []

    def record(self, function: Callable[[], Results]) -> Results:
        _thread.tape = self
        try:
            with self:
                results = function()
        finally:
            _thread.tape = None
        if self.complete:
            self._join_waiting()
            self._assign_slots(results)
        del self.given, self.recorded, self.waiting
        return results

    def _assign_slots(self, results: Results) -> None:
        used = [*results, *(argument for step in self.recorded for argument in step.arguments)]
        constants = [each for each in used if not isinstance(each, Tensor)]
        contents = [*self.given, *constants, *(step.result for step in self.recorded)]
        # An operation in place leaves its tensor in a second slot, which the earlier steps cannot use.
        slots = {id(each): slot for slot, each in reversed(list(enumerate(contents)))}
        self.complete = all(id(each) in slots for each in used)
        if self.complete:
            self.constants, self.results = constants, _picker(slots, results)
            self.steps = [(step.function, _picker(slots, step.arguments)) for step in self.recorded]

    def play(self, slots: list[Any]) -> Results:
        slots += self.constants
        for function, pick in self.steps:
            slots.append(function(*pick(slots)))
        return self.results(slots)


def _holds_tensor(argument: Any) -> bool:
    return any(isinstance(leaf, Tensor) for leaf in tree_leaves(argument))


def _picker(slots: dict[int, int], wanted: Sequence[Any]) -> Callable[[list[Any]], Any]:
    places = [slots[id(each)] for each in wanted]
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


def recording() -> Tape | None:
    """The tape that this thread is recording, to which a launch must add itself."""
    return _thread.tape


def abandon_tape() -> None:
    """Mark the present call as one that a tape cannot repeat, or could not make faster."""
    if not is_observed() and _thread.tape:
        _thread.tape.complete = False


class Tapes(list[Tape]):
    """The recordings of one function with fixed settings. A call that comes only once is not recorded."""

    called = False

    def run(self, function: Callable[..., Results], tensors: Sequence[Any], *settings: Any) -> Results:
        """`function(tensors, *settings)`. Each of `tensors` must be None in all calls or in none."""
        if not self.called or _thread.tape:
            self.called = True
            abandon_tape()
            return function(tensors, *settings)
        given = [tensor for tensor in tensors if tensor is not None]
        for tape in self:
            if tape.fits(*given):
                return tape.play(given) if tape.complete else function(tensors, *settings)
        if not (len(self) < MOST_TAPES and _can_record(given)):
            return function(tensors, *settings)
        tape = Tape(given)
        results = tape.record(partial(function, tensors, *settings))
        self.append(tape)
        return results


def _can_record(given: list[Any]) -> bool:
    return len(set(map(id, given))) == len(given) and all(
        isinstance(tensor, Tensor) and is_ordinary(tensor) for tensor in given
    )
