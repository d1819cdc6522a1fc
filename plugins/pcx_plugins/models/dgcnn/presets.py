"""The network's sizes, each with the way to train it."""

from typing import Any

import pcx

PAPER_FORM = {
    "activation": "relu",
    "pooling": "max",
    "input_transform": True,
    "transform_edge_layers": 2,
    "rectified_map": True,
}
"""The TensorFlow DGCNN that Zhao et al. built on, at any width."""

_HALF_WIDTHS = {
    "widths": (32, 32, 64, 128),
    "embedding": 256,
    "internal_widths": (256,),
    "external_widths": (128,),
    "dropout": 0.2,
}
_SGD: dict[str, Any] = {
    "epochs": 250,
    "optimizer": "sgd",
    "learning_rate": 0.1,
    "final_learning_rate": 0.001,
    "weight_decay": 1e-4,
}
_MUON: dict[str, Any] = {
    "batch_size": 64,
    "optimizer": "muon",
    "warmup": 0.1,
    "scale": 1.3,
    "shift": 0.02,
    "balance": 0.5,
}

PRESETS = {
    "paper": pcx.Preset(
        pcx.Recipe(**_SGD, turn=180, jitter=0.01, scale=1.25, shift=0.1),
        PAPER_FORM | {"widths": (64, 64, 64, 128)},
    ),
    "pytorch": pcx.Preset(pcx.Recipe(**_SGD, scale=1.5, shift=0.2)),
    "study": pcx.Preset(
        pcx.Recipe(
            **_MUON,
            epochs=24,
            points=256,
            point_shares=(0.25,) * 13 + (0.5, 0.5, 1.0),
            learning_rate=5e-3,
            weight_decay=0.2,
        ),
        PAPER_FORM | _HALF_WIDTHS,
    ),
    "quick": pcx.Preset(
        pcx.Recipe(
            **_MUON,
            epochs=48,
            point_shares=(0.125,) * 38 + (0.25,) * 7 + (0.5, 0.5, 1.0),
            learning_rate=1e-2,
            weight_decay=0.06,
        ),
        PAPER_FORM | _HALF_WIDTHS | {"input_transform": False},
    ),
    "tiny": pcx.Preset(
        pcx.Recipe(
            epochs=12,
            point_shares=(0.125,) * 3 + (0.25, 0.5, 1.0),
            learning_rate=1e-2,
            warmup=0.1,
            weight_decay=0.3,
            scale=1.15,
            shift=0.05,
        ),
        PAPER_FORM
        | {
            "widths": (16, 16, 32, 64),
            "embedding": 128,
            "internal_widths": (64,),
            "external_widths": (64,),
            "dropout": 0.2,
        },
    ),
}

_TINY_RECIPE: dict[str, Any] = {"optimizer": "muon", "warmup": 0.1, "learning_rate": 1e-2}
_TINY_WIDTHS = {"widths": (16, 16, 32), "embedding": 64, "head_widths": (64, 32), "dropout": 0}

SEGMENTER_PRESETS = {
    "quick": pcx.Preset(
        pcx.Recipe(
            epochs=30,
            points=2048,
            point_shares=(0.125,) * 16 + (0.25, 0.25, 0.5, 1.0),
            optimizer="muon",
            warmup=0.1,
            learning_rate=1e-2,
            weight_decay=0.1,
            scale=1.15,
            shift=0.02,
        ),
        {"widths": (32, 32, 64), "embedding": 128, "head_widths": (128, 64), "dropout": 0.1},
    ),
    "tiny": pcx.Preset(
        pcx.Recipe(**_TINY_RECIPE, epochs=12, point_shares=(0.25,) * 4 + (0.5, 1.0), scale=1.1),
        _TINY_WIDTHS,
    ),
}

REGRESSOR_PRESETS = {
    "quick": pcx.Preset(
        pcx.Recipe(
            epochs=40,
            points=2048,
            point_shares=(0.125,) * 18 + (0.25, 0.5),
            optimizer="muon",
            warmup=0.1,
            learning_rate=5e-3,
            weight_decay=0.1,
            shift=0.03,
            jitter=0.005,
            mirror=True,
        ),
        {"k": 10, "widths": (32, 32), "embedding": 256, "head_widths": (128,), "dropout": 0},
    ),
    "tiny": pcx.Preset(
        pcx.Recipe(**_TINY_RECIPE, epochs=12, point_shares=(0.25,) * 4 + (0.5, 1.0), mirror=True),
        _TINY_WIDTHS,
    ),
}
