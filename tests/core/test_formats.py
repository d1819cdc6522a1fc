"""Files as each released format wrote them. They are never made anew."""

from pathlib import Path

import numpy as np
import torch

import pcx

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"
FORMAT_2 = FORMAT_1.with_name("2")


def test_a_result_folder_opens_whole_and_is_drawn():
    results = pcx.load_results(FORMAT_1 / "results")
    assert list(results) == ["accuracy", "eca"]
    assert {figure.kind for figure in results["eca"].figures} >= {"clouds", "bar", "table"}
    assert results["eca"].metrics["eca"] == results["eca"].arrays["eca"].mean(dtype=float)
    assert results.objects.ids[0] in pcx.render(results, "out", "csv")[-1].read_text("utf-8")


def test_a_checkpoint_still_gives_the_scores_that_it_gave():
    model = pcx.load_model(weights=FORMAT_1 / "model.safetensors")
    then = pcx.load_results(FORMAT_1 / "results")
    clouds = next(figure for figure in then["eca"].figures if figure.kind == "clouds")
    now = pcx.interpret(model, pcx.load_data(clouds.views[0].points, labels=[0, 1]), "accuracy")
    scores = (results["accuracy"].arrays["scores"] for results in (now, then))
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_a_checkpoint_finds_its_kernel_under_a_new_name():
    """Its `rsconv` is today's `rsconv-plain`."""
    model = pcx.load_model(weights=FORMAT_1 / "rsconv.safetensors")
    then = np.load(FORMAT_1 / "rsconv-scores.npz")
    with torch.no_grad():
        np.testing.assert_allclose(model(torch.tensor(then["points"])), then["scores"], atol=1e-4)
    assert model.card.kernel == "rsconv-plain"


def test_format_2_keeps_its_fields_maps_and_scores():
    model = pcx.load_model(weights=FORMAT_2 / "model.safetensors")
    then = pcx.load_results(FORMAT_2 / "results")
    now = pcx.interpret(model, FORMAT_2 / "inputs.npz", "cam", allow_unusual_input=True)
    assert list(then.provenance.model.input_columns) == ["xyz", "color"]
    maps = (results["cam"].maps["values"].values for results in (now, then))
    np.testing.assert_allclose(*maps, atol=1e-4)
