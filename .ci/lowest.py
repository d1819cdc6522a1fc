"""Prints each dependency at the lowest version that pyproject.toml allows."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
# PyPI has older torches only as CUDA builds of several gigabytes.
pins = (own for own in project["project"]["dependencies"] if not own.startswith("torch"))
sys.stdout.writelines(f"{own.replace('>=', '==')}\n" for own in pins)
