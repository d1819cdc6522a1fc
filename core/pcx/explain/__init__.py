"""What explanations are built on: targets, patches, perturbed passes and gradients.

class InputTimesGradient(Explanation):
    title = "Input × gradient"

    def attribute(self, inputs, target):
        with differentiating(inputs) as live:
            return (inputs * gradient(measure(self.run, live, target), live)).sum(2)
"""

from pcx.explain.examples import ExampleRows
from pcx.explain.explanation import (
    Attributes,
    Explanation,
    ExplanationOptions,
    FeatureExplanation,
    GradientExplanation,
    LayerExplanation,
    SampleOptions,
    concentration,
)
from pcx.explain.layers import LayerOptions, chosen_layers, one_layer
from pcx.explain.noise import averaged
from pcx.explain.passes import (
    differentiating,
    gradient,
    measure,
    neutral_inputs,
    outputs,
    pass_size,
    selected,
)
from pcx.explain.patching import PatchOptions, patches, removable_patches
from pcx.explain.reach import passing_all_gradients
from pcx.explain.regions import Region, region_view
from pcx.explain.subsets import Subsets, shortcut_layer
from pcx.explain.target import Target, log_odds
from pcx.explain.target_choice import TargetChoice, TargetOptions
from pcx.explain.whole_scenes import scene_figures

__all__ = [
    "Attributes",
    "ExampleRows",
    "Explanation",
    "ExplanationOptions",
    "FeatureExplanation",
    "GradientExplanation",
    "LayerExplanation",
    "LayerOptions",
    "PatchOptions",
    "Region",
    "SampleOptions",
    "Subsets",
    "Target",
    "TargetChoice",
    "TargetOptions",
    "averaged",
    "chosen_layers",
    "concentration",
    "differentiating",
    "gradient",
    "log_odds",
    "measure",
    "neutral_inputs",
    "one_layer",
    "outputs",
    "pass_size",
    "passing_all_gradients",
    "patches",
    "region_view",
    "removable_patches",
    "scene_figures",
    "selected",
    "shortcut_layer",
]
