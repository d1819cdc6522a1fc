"""The analyses of a whole data set, as commands: python benchmarks/data_set.py [FLAGS OF pcx run]

Each runs with its defaults, beside `accuracy`, which is the one pass that all of them start with.
"""

import sys

from measure import PCX, row, table, whole_process

CASES = ("concepts", "shortcuts", "counterfactual", "shapley", "maximization", "similar")


def main(flags):
    table("Interpreter", "Seconds", "Peak MB")
    for name in ("accuracy", *CASES):
        command = [*PCX, "run", *flags, f"--interpreter={name}", f"--out=pcx-results/{name}"]
        seconds, megabytes, _ = whole_process(command)
        row(f"`{name}`", f"{seconds:.1f}", f"{megabytes:,.0f}")


if __name__ == "__main__":
    main(sys.argv[1:])
