"""A whole comparison as `Results`, which any renderer can draw."""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime

from pcx import Results
from pcx_plugins.studies.kernels.runs import Conditions, Outcome
from pcx_plugins.studies.kernels.sections import (
    accuracy_section,
    eca_section,
    entropy_section,
    scores_section,
)
from pcx_plugins.studies.kernels.summary import Summary
from pcx_plugins.studies.kernels.verdict import verdict_section

_SECTIONS = {"accuracy": accuracy_section, "eca": eca_section, "entropy": entropy_section}


def build_report(
    outcomes: Mapping[str, Outcome],
    baseline: str,
    failures: Mapping[str, str],
    conditions: Conditions,
) -> Results:
    summary, plan, reference = Summary(outcomes), conditions.plan, outcomes[baseline].runs[0]
    sections = {"verdict": verdict_section(summary, baseline, conditions.judging.scores)}
    for name in conditions.judging.interpreters:
        sections[name] = (
            _SECTIONS[name](summary) if name in _SECTIONS else scores_section(summary, name)
        )
    for name, own in reference.items():
        texts = own.model_dump(include={"title", "about", "yardstick"})
        sections[name] = sections[name].model_copy(update=texts)
    hashes = (run.provenance.weights_sha256 for o in outcomes.values() for run in o.runs)
    description = (
        f"Kernels {', '.join(outcomes)}, each trained for {plan.recipe.epochs} epochs on "
        f"{len(plan.train):,} objects with the {plan.preset} preset and the seeds "
        f"{', '.join(map(str, conditions.seeds))}. "
        f"The baseline: {reference.provenance.model_description}"
    )
    provenance = reference.provenance.model_copy(
        update={
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "model": reference.provenance.model.replace(weights=None),
            "title": f"Kernels {', '.join(outcomes)} on {reference.provenance.data.name}",
            "weights_location": None,
            "model_description": description,
            "weights_sha256": hashlib.sha256("".join(hashes).encode()).hexdigest(),
        }
    )
    objects = reference.objects.model_copy(update={"predicted": None})
    return Results(sections, objects, provenance, failures)
