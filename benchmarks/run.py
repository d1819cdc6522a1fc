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
    results = ["run", "--interpreter=eca", "--interpreter=cam", "--set=shapes.test=247"]
    whole_process([*PCX, *results, f"--out={scratch}/results"])
    for script, *arguments in (
        ["dgcnn.py"],
        ["commands.py"],
        ["kernels.py"],
        ["autoencoder.py"],
        ["interpreters.py"],
        ["tasks.py"],
        ["wrapping.py"],
        ["data.py", f"{scratch}/data"],
        ["report.py", f"{scratch}/results"],
    ):
        print(f"\n## {' '.join([script, *arguments]).replace(scratch, '.')}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
