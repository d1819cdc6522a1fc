"""Records all that it takes to repeat a run."""

import os
import platform
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import PointLabels
from pcx.contracts.interpreter import Run
from pcx.data.sample import points_digest
from pcx.models.checkpoint import weights_digest
from pcx.plugins.options import Settings, options_of
from pcx.plugins.parts import Part
from pcx.results.results import DataRecord, PartRecord, Provenance

_BULKY = ("history", "seen", "seen_ids")


@cache
def _versions() -> dict[str, str]:
    distributions = ["pcx-interpret", "torch", "numpy", "numba"]
    return {"python": platform.python_version()} | {name: version(name) for name in distributions}


def provenance_of(
    run: Run, card: ModelCard, labels: PointLabels, parts: list[Part], options: Settings | None
) -> Provenance:
    data, source = run.data, run.source
    is_path = os.path.exists(data.name)  # noqa: PTH110  Unlike Path's, it takes any text.
    return Provenance(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=_versions(),
        seed=run.seed,
        device=str(run.device),
        model=card.replace(training={k: v for k, v in card.training.items() if k not in _BULKY}),
        model_description=run.model.description,
        weights_sha256=weights_digest(run.model.state_dict()),
        weights_location=card.weights and str(Path(card.weights).absolute()),
        data=DataRecord(
            name=data.name,
            split=data.split,
            objects=len(data),
            points=len(data.clouds[0]),
            up=source.up,
            options=dict(data.options),
            sha256=data.digest(),
            points_sha256=None if run.scenes else points_digest(source.clouds),
            label_field=labels.field,
            label_map=dict(labels.mapping),
            scenes={scene.id: points_digest([scene.points]) for scene in run.scenes or ()},
            seed=data.seed,
            location=str(Path(data.name).absolute()) if is_path else None,
        ),
        interpreters={
            part.name: PartRecord(
                distribution=part.distribution,
                options=options_of(part, options).model_dump(mode="json"),
            )
            for part in parts
        },
        notes=(*card.notes, *data.notes),
    ).made_public()
