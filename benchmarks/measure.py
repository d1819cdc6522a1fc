"""Times a function in a process of its own, so that each side gets its own heap."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

WARM_HEAP = {"MALLOC_TRIM_THRESHOLD_": "8000000000", "MALLOC_MMAP_MAX_": "0"}
PCX = [sys.executable, "-m", "pcx"]


def report(work, repeats=5, warm_ups=2):
    """In the child: print the median seconds of `work` after the warm-up calls, and the peak MB."""
    print(
        json.dumps({"seconds": median_seconds(work, repeats, warm_ups), "megabytes": megabytes()})
    )


def median_seconds(work, repeats=5, warm_ups=2):
    times = []
    for _ in range(warm_ups + repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times[warm_ups:])


def megabytes(field="VmHWM"):
    """This process's peak memory, or with "VmRSS" its present one. Linux only."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def table(*headings):
    row(*headings)
    print("|---" * len(headings) + "|")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def whole_process(command, folder=None, **environment):
    """Seconds from start to exit, peak MB, and what it printed."""
    started = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, env=os.environ | environment, stdout=subprocess.PIPE
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return time.perf_counter() - started, usage.ru_maxrss / 1024, output


def in_child(script, *arguments, warm_heap=False):
    """In the parent: run `script` with the arguments, and return what it reported."""
    command = [sys.executable, script, *map(str, arguments)]
    *_, output = whole_process(command, **WARM_HEAP if warm_heap else {})
    return json.loads(output.splitlines()[-1])
