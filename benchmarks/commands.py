"""How long commands take to start, from launch to exit: python benchmarks/commands.py"""

import sys
import tempfile

from measure import PCX, row, table, whole_process

RUN = "run --model dgcnn --interpreter eca"
COMMANDS = {
    "`pcx list`": [*PCX, "list"],
    '`python -c "import torch"`, for scale': [sys.executable, "-c", "import torch"],
    f"`pcx {RUN}`, the first time, which compiles": [*PCX, *RUN.split()],
    "The same again": [*PCX, *RUN.split()],
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        table("Command", "Seconds")
        for name, command in COMMANDS.items():
            seconds, *_ = whole_process(command, folder, NUMBA_CACHE_DIR=f"{folder}/numba")
            row(name, f"{seconds:.2f}")
