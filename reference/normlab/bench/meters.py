"""Measuring time and memory."""

import ctypes
import os
import statistics
import time
from collections.abc import Callable, Hashable
from itertools import accumulate
from typing import Any, TypeVar

import torch

Name = TypeVar("Name", bound=Hashable)
Call = Callable[[], Any]

TURN_SECONDS = 0.004  # long enough that the clock and one synchronization do not count


def _turn(call: Call, repeats: int, device: str) -> float:
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    call()  # every contender starts from caches that it filled itself
    wait()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    wait()
    return (time.perf_counter() - start) / repeats


def side_by_side(calls: dict[Name, Call], device: str, rounds: int) -> dict[Name, float]:
    """The typical seconds of each call. They take turns, so that a slow spell of the machine hits all.

    Such spells cancel, because the median is taken of a call's time relative to its round's.
    """
    repeats = {name: max(1, round(TURN_SECONDS / _turn(call, 1, device))) for name, call in calls.items()}
    turns = [
        {name: _turn(call, repeats[name], device) for name, call in calls.items()} for _ in range(rounds)
    ]
    paces = [statistics.geometric_mean(turn.values()) for turn in turns]
    shares = {name: [turn[name] / pace for turn, pace in zip(turns, paces, strict=True)] for name in calls}
    return {name: statistics.median(shares[name]) * statistics.median(paces) for name in calls}


def device_seconds(call: Call, repeats: int = 5) -> float:
    """The time that a card spends in a call's kernels, without the gaps in which it waits for the host."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(repeats):
            call()
        torch.cuda.synchronize()
    return sum(event.self_device_time_total for event in profile.key_averages()) / 1e6 / repeats


def cores_are_contended() -> bool:
    """Whether other programs keep torch's threads from running together, which ruins every timing."""
    x, threads = torch.ones(1 << 17), torch.get_num_threads()
    together = side_by_side({"": x.neg_}, "cpu", rounds=5)[""]
    return threads > 1 and together > 1e-3  # the pass takes microseconds; a wait for a core, milliseconds


def peak_bytes(call: Call, device: str) -> int:
    """The most memory that the call's own tensors hold at once."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return torch.cuda.max_memory_allocated() - before
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler announces each start and stop
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        call()
    assert profile.kineto_results is not None
    changes = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes.sort(key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in changes))


def reuse_freed_memory() -> None:
    """Make glibc keep freed memory for the rest of this process.

    By default it maps each large tensor afresh, and the page faults cost more than a kernel does.
    """
    trim_threshold, most_mappings = -1, -4
    libc = ctypes.CDLL("libc.so.6")
    libc.mallopt(most_mappings, 0)
    libc.mallopt(trim_threshold, -1)
