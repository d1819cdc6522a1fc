"""What the command does to its own process, and the library never does to a host's."""

import atexit
import ctypes
import gc
import io
import os
import platform
import stat
import sys
from contextlib import suppress
from datetime import timedelta
from typing import Any

import click


def set_up_process() -> bool:
    """Prepare a command's process for heavy work, and under torchrun join the other processes.

    It changes the allocator's settings, so a library must not call it.

    Returns:
        Whether other processes share the work.

    Examples:
        >>> pcx.commands.set_up_process()
        False
    """
    _keep_heap_warm()
    if not _is_launched():
        return False
    import torch
    import torch.distributed as dist

    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", os.environ["WORLD_SIZE"]))
    backend = backend_for(processes, torch.cuda.device_count(), dist.is_nccl_available())
    # In a comparison, one process may wait for another's whole training.
    dist.init_process_group(backend, timeout=timedelta(days=30))
    click.get_current_context().call_on_close(dist.destroy_process_group)
    return True


def backend_for(processes: int, gpus: int, has_nccl: bool) -> str:
    """NCCL refuses two processes on one GPU, and Windows lacks it. Gloo serves both."""
    return "cpu:gloo,cuda:nccl" if has_nccl and processes <= gpus else "gloo"


def leads() -> bool:
    """Tell whether this process is the one that prints and writes.

    Returns:
        False only under torchrun, for every rank but 0.

    Examples:
        >>> pcx.commands.leads()
        True
    """
    return not _is_launched() or os.environ["RANK"] == "0"


def _is_launched() -> bool:
    """By torchrun, as one of several."""
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ.get("WORLD_SIZE", "1")) > 1


def _keep_heap_warm() -> None:
    """Have glibc reuse freed memory: faulting it in anew takes a third of a training step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 1 << 27)


def collect_garbage_rarely() -> None:
    """Imports make a million lasting objects, and searching them for cycles takes half a second."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


class _ForgivingPipe(io.FileIO):
    """Once its reader has gone, as `head` does, what is written is dropped and the work goes on."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def make_output_harmless() -> None:
    """Neither a closed pipe nor a letter that the output's encoding lacks may end a command."""
    for name in ("stdout", "stderr"):
        if not isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            continue
        stream.reconfigure(errors="replace")
        with suppress(OSError):
            if stream is getattr(sys, f"__{name}__") and stat.S_ISFIFO(
                os.fstat(stream.fileno()).st_mode
            ):
                pipe = io.BufferedWriter(_ForgivingPipe(stream.fileno(), "w", closefd=False))
                setattr(
                    sys,
                    name,
                    io.TextIOWrapper(pipe, stream.encoding, "replace", line_buffering=True),
                )
