"""pcx shows what 3D point-cloud networks have learned.

Every name is imported on first use, so that `import pcx` does not load torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pcx.accumulators import Rows as Rows
    from pcx.accumulators import Sums as Sums
    from pcx.card import ModelCard as ModelCard
    from pcx.comparison.study import compare as compare
    from pcx.data.carry_back import carry_back as carry_back
    from pcx.data.dataset import Batch as Batch
    from pcx.data.dataset import Computed as Computed
    from pcx.data.dataset import Dataset as Dataset
    from pcx.data.file_clouds import FileClouds as FileClouds
    from pcx.data.loading import load_data as load_data
    from pcx.data.normalization import Normalization as Normalization
    from pcx.data.readers import POINT_SUFFIXES as POINT_SUFFIXES
    from pcx.data.readers import holds_points as holds_points
    from pcx.data.readers import read_points as read_points
    from pcx.data.source import DataRequest as DataRequest
    from pcx.devices import clouds_per_pass as clouds_per_pass
    from pcx.errors import PcxError as PcxError
    from pcx.errors import PluginError as PluginError
    from pcx.errors import listing as listing
    from pcx.errors import unknown as unknown
    from pcx.hookspecs import hookimpl as hookimpl
    from pcx.interpreter import Run as Run
    from pcx.interpreter import Trace as Trace
    from pcx.kernel import Kernel as Kernel
    from pcx.kernel import linear as linear
    from pcx.model import Foreign as Foreign
    from pcx.model import HeldFilters as HeldFilters
    from pcx.model import Model as Model
    from pcx.model import Preset as Preset
    from pcx.model import Signals as Signals
    from pcx.model import Trainable as Trainable
    from pcx.model_loading import load_model as load_model
    from pcx.model_loading import save_model as save_model
    from pcx.options import Options as Options
    from pcx.ply import encode_ply as encode_ply
    from pcx.registry import Registry as Registry
    from pcx.rendering import render as render
    from pcx.results import Objects as Objects
    from pcx.results import Result as Result
    from pcx.results import Results as Results
    from pcx.runner import interpret as interpret
    from pcx.storage import load_results as load_results
    from pcx.storage import save_results as save_results
    from pcx.training.recipe import Recipe as Recipe
    from pcx.training.trainer import train as train
    from pcx.wrapping.wrap import wrap as wrap

_HOMES = {
    "Batch": "data.dataset",
    "Computed": "data.dataset",
    "DataRequest": "data.source",
    "Dataset": "data.dataset",
    "FileClouds": "data.file_clouds",
    "Foreign": "model",
    "HeldFilters": "model",
    "Kernel": "kernel",
    "Model": "model",
    "ModelCard": "card",
    "Normalization": "data.normalization",
    "Objects": "results",
    "Options": "options",
    "POINT_SUFFIXES": "data.readers",
    "PcxError": "errors",
    "PluginError": "errors",
    "Preset": "model",
    "Recipe": "training.recipe",
    "Registry": "registry",
    "Result": "results",
    "Results": "results",
    "Rows": "accumulators",
    "Run": "interpreter",
    "Signals": "model",
    "Sums": "accumulators",
    "Trace": "interpreter",
    "Trainable": "model",
    "carry_back": "data.carry_back",
    "clouds_per_pass": "devices",
    "compare": "comparison.study",
    "encode_ply": "ply",
    "holds_points": "data.readers",
    "hookimpl": "hookspecs",
    "interpret": "runner",
    "linear": "kernel",
    "listing": "errors",
    "load_data": "data.loading",
    "load_model": "model_loading",
    "load_results": "storage",
    "read_points": "data.readers",
    "render": "rendering",
    "save_model": "model_loading",
    "save_results": "storage",
    "train": "training.trainer",
    "unknown": "errors",
    "wrap": "wrapping.wrap",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'pcx' has no attribute {name!r}")
        return getattr(import_module(f"pcx.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
