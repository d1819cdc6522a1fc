"""Reads the checkpoints of the public PyTorch DGCNN (WangYueFt/dgcnn, antao97/dgcnn.pytorch)."""

from collections.abc import Mapping

import torch
from torch import Tensor

import pcx
from pcx_plugins.datasets.modelnet_names import MODELNET40
from pcx_plugins.readers.label_names import S3DIS

_LINEAR = {f"conv{n}.0": f"conv{n}.linear" for n in range(1, 6)} | {
    "linear1": "internal.hidden.0.0",
    "linear2": "internal.hidden.1.0",
    "linear3": "internal.scores",
}
_NORMS = {f"bn{n}": f"conv{n}.norm" for n in range(1, 6)} | {
    "bn6": "internal.hidden.0.1",
    "bn7": "internal.hidden.1.1",
}
_S3DIS_LAYERS = (
    *("conv1.first", "conv1.second", "conv2.first", "conv2.second", "conv3"),
    *("conv4", "head1", "head2"),
)
"""What pcx calls their `conv1` to `conv8`."""


def convert_classifier(public: Mapping[str, Tensor]) -> pcx.ImportedWeights | None:
    if not all(f"{name}.weight" in public for name in _LINEAR | _NORMS):
        return None
    tensors = _renamed(public, _LINEAR, _NORMS, [f"conv{n}.linear" for n in range(1, 5)])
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


def convert_scene_segmenter(public: Mapping[str, Tensor]) -> pcx.ImportedWeights | None:
    """That of S3DIS. The one for ScanNet has the same keys, but 20 or 21 classes."""
    linear = {f"conv{n}.0": f"{name}.linear" for n, name in enumerate(_S3DIS_LAYERS, 1)}
    norms = {f"bn{n}": f"{name}.norm" for n, name in enumerate(_S3DIS_LAYERS, 1)}
    linear["conv9"] = "scores"
    if not all(f"{name}.weight" in public for name in linear | norms):
        return None
    fields = tuple(map(pcx.Field.parse, ("color", "scene_xyz")))
    *widths, embedding, first, second, classes = (len(public[f"{name}.weight"]) for name in linear)
    if classes != len(S3DIS) or public["conv1.0.weight"].shape[1] != 2 * 9:
        return None
    on_edges = ["conv1.first.linear", "conv2.first.linear", "conv3.linear"]
    tensors = _renamed(public, linear, norms, on_edges)
    both = tensors["head1.linear.weight"]
    tensors["context.weight"], tensors["head1.linear.weight"] = both.tensor_split([embedding], 1)
    tensors["scores.bias"] = torch.zeros(classes)
    card = pcx.ModelCard(
        model="dgcnn",
        task="segmentation",
        kernel="edge",
        options={
            "widths": (widths[1], widths[3], widths[4]),
            "two_layer_convolutions": 2,
            "neighbors_by": "scene_xyz",
            "embedding": embedding,
            "head_widths": (first, second),
        },
        classes=classes,
        class_names=S3DIS,
        points=4096,
        fields=fields,
        up="z",
        blocks=pcx.Blocks(size=1),
        notes=(
            "A public S3DIS checkpoint stores no settings. pcx assumes those of its authors: "
            "S3DIS's classes, metres, z up, 4,096 points in a block of 1 m, and k = 20.",
        ),
    )
    return pcx.ImportedWeights(card, tensors)


def _renamed(
    public: Mapping[str, Tensor],
    linear: Mapping[str, str],
    norms: Mapping[str, str],
    on_edges: list[str],
) -> dict[str, Tensor]:
    tensors = {f"{new}.weight": public[f"{old}.weight"].flatten(1) for old, new in linear.items()}
    for old, new in norms.items():
        for field in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"{new}.{field}"] = public[f"{old}.{field}"]
        counter = "num_batches_tracked"
        tensors[f"{new}.{counter}"] = public.get(f"{old}.{counter}", torch.tensor(0))
    for name in on_edges:  # Theirs is [xj − xi, xi]; the paper's is [xi, xi − xj].
        offset, center = tensors[f"{name}.weight"].chunk(2, dim=1)
        tensors[f"{name}.weight"] = torch.cat([center, -offset], dim=1)
    return tensors
