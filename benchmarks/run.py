"""Every benchmark in one go: python benchmarks/run.py

Each prints pcx, its peer and their ratio as Markdown tables. It is long, and needs
Linux, a C++ compiler for torch.compile, chromium, 16 GB of memory and an idle machine.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from measure import PCX, whole_process


def main(scratch):
    flags = [f"--interpreter={n}" for n in ("eca", "cam", "entropy", "accuracy", "robustness")]
    whole_process([*PCX, "run", *flags, "--set=shapes.test=247", f"--out={scratch}/results"])
    for script, *arguments in (
        ["dgcnn.py"],
        ["commands.py"],
        ["kernels.py"],
        ["autoencoder.py"],
        ["interpreters.py"],
        ["tasks.py"],
        ["wrapping.py"],
        ["subsets.py"],
        ["data_set.py", "--set=shapes.test=247"],
        ["explorer.py"],
        ["data.py", f"{scratch}/data"],
        ["report.py", f"{scratch}/results"],
    ):
        print(f"\n## {' '.join([script, *arguments]).replace(scratch, '.')}\n", flush=True)
        command = [sys.executable, Path(__file__).resolve().with_name(script), *arguments]
        subprocess.run(command, check=True, cwd=scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
