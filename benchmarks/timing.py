"""The clock and the device that the model benchmarks share."""

import time
from collections.abc import Callable
from pathlib import Path

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def clock() -> float:
    """The time in seconds.

    On one CPU thread it is processor time, which other work on the machine does not lengthen.
    """
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    alone = DEVICE == "cpu" and torch.get_num_threads() == 1
    return time.process_time() if alone else time.perf_counter()


def fastest(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = clock()
        work()
        times.append(clock() - started)
    return min(times)


def time_and_memory(work: Callable[[], object], repeats: int) -> tuple[float, int]:
    """The fastest run's seconds, and the peak in bytes beyond what was in use before."""
    _take_peak()  # whatever came before has a peak of its own
    before = _take_peak()
    return fastest(work, repeats), _take_peak() - before


def _take_peak() -> int:
    """The most bytes in use since the last call. On a CPU it needs Linux."""
    if DEVICE == "cuda":
        peak = torch.cuda.max_memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        return peak
    kilobytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    Path("/proc/self/clear_refs").write_text("5")  # Linux restarts its high-water mark
    return int(kilobytes) * 1024


def machine() -> str:
    return (
        torch.cuda.get_device_name() if DEVICE == "cuda" else f"{torch.get_num_threads()} threads"
    )
