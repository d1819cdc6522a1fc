"""What a run gives back, how it is stored, and how it gets to the renderers."""

from pcx.contracts.result import PointMap, Result
from pcx.results.results import DataRecord, Objects, PartRecord, Provenance, Results

__all__ = ["DataRecord", "Objects", "PartRecord", "PointMap", "Provenance", "Result", "Results"]
