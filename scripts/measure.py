"""Time programs, and print tables."""

import os
import resource
import subprocess
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple


class Measurement(NamedTuple):
    """`outcome` is empty, or says why the program did not finish."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    outcome: str = ""


def measure(command: Sequence[str], folder: Path, time_limit: float, memory_limit: int | None = None) -> Measurement:
    """Run a program in a folder, with its output in log.txt there."""
    started = time.perf_counter()
    with open(folder / "log.txt", "w") as log:
        child = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    if memory_limit:
        resource.prlimit(child.pid, resource.RLIMIT_AS, (memory_limit, memory_limit))
    timer = threading.Timer(time_limit, child.kill)
    timer.start()
    _, status, usage = os.wait4(child.pid, 0)
    timer.cancel()
    seconds = time.perf_counter() - started
    failure = "out of memory" if b"bad_alloc" in (folder / "log.txt").read_bytes() else "failed"
    outcome = "stopped" if seconds >= time_limit else failure if status else ""
    return Measurement(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, outcome)


def print_header(*names: str, text_columns: int = 1) -> None:
    print_row(names)
    print_row(["---"] * text_columns + ["--:"] * (len(names) - text_columns))


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
