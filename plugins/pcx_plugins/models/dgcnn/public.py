"""Reads the checkpoints of the public PyTorch DGCNN (WangYueFt/dgcnn, antao97/dgcnn.pytorch)."""

from collections.abc import Mapping

import torch
from torch import Tensor

import pcx
from pcx_plugins.datasets.modelnet_names import MODELNET40

_LINEAR = {f"conv{n}.0": f"conv{n}.linear" for n in range(1, 6)} | {
    "linear1": "internal.hidden.0.0",
    "linear2": "internal.hidden.1.0",
    "linear3": "internal.scores",
}
_NORMS = {f"bn{n}": f"conv{n}.norm" for n in range(1, 6)} | {
    "bn6": "internal.hidden.0.1",
    "bn7": "internal.hidden.1.1",
}


def convert_public(public: Mapping[str, Tensor]) -> pcx.ImportedWeights | None:
    if not all(f"{name}.weight" in public for name in _LINEAR | _NORMS):
        return None
    tensors = {f"{new}.weight": public[f"{old}.weight"].flatten(1) for old, new in _LINEAR.items()}
    for old, new in _NORMS.items():
        for field in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"{new}.{field}"] = public[f"{old}.{field}"]
        counter = "num_batches_tracked"
        tensors[f"{new}.{counter}"] = public.get(f"{old}.{counter}", torch.tensor(0))
    for n in range(1, 5):  # Theirs is [xj − xi, xi]; the paper's is [xi, xi − xj].
        offset, center = tensors[f"conv{n}.linear.weight"].chunk(2, dim=1)
        tensors[f"conv{n}.linear.weight"] = torch.cat([center, -offset], dim=1)
    # A bias before a batch norm only moves its mean.
    tensors["internal.hidden.1.1.running_mean"] = (
        public["bn7.running_mean"] - public["linear2.bias"]
    )
    tensors["internal.scores.bias"] = public["linear3.bias"]

    *widths, embedding, first, second, classes = (len(public[f"{name}.weight"]) for name in _LINEAR)
    names = MODELNET40 if classes == len(MODELNET40) else None
    card = pcx.ModelCard(
        model="dgcnn",
        kernel="edge",
        options={
            "widths": widths,
            "embedding": embedding,
            "internal_widths": (first, second),
            "branches": "internal",
        },
        classes=classes,
        class_names=names,
        points=1024,
        up="y",
        normalization=pcx.Normalization(kind="unit_sphere"),
        notes=(
            "A public DGCNN checkpoint stores no settings. Unless you give others, pcx assumes y "
            "up, 1,024 points (--points), k = 20 (--set dgcnn.k=...) and, for 40 outputs, "
            "ModelNet40's classes (--classes).",
        ),
    )
    return pcx.ImportedWeights(card, tensors)
