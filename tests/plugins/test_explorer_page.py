"""The live explorer in real browsers."""

import re
import time

import numpy as np
import pytest
import torch
from playwright.sync_api import expect

import pcx
from browsing import drag, on_a_point, picture
from pcx.explain import Explanation


class Slow(Explanation):
    title, passes = "Slow", 0

    def attribute(self, inputs, target):
        while True:
            self.run.signals(inputs, {"scores"})
            Slow.passes += 1
            time.sleep(0.02)


@pytest.fixture(scope="module")
def wrongly_labelled(demo):
    data = pcx.load_data("shapes", limit=8)
    data.labels[0] = (data.labels[0] + 1) % len(data.class_names)
    (registry := pcx.Registry()).add("interpreter", "slow", Slow)
    with pcx.explore(demo, data, registry=registry) as explorer:
        yield explorer, data


def settled(page):
    expect(page.locator(".pane:not([data-state=done]), #scores[aria-busy=true]")).to_have_count(0)
    return page


def test_one_click_asks_why_this_class_and_not_the_true_one(visit, wrongly_labelled, demo):
    explorer, data = wrongly_labelled
    page = settled(visit(explorer.url))
    scores = pcx.interpret(demo, data, "accuracy")["accuracy"].arrays["scores"][0]
    taken, true = data.class_names[scores.argmax()], data.class_names[data.labels[0]]
    belief = torch.tensor(scores).softmax(0).max()
    expect(page.locator("#scores div").first).to_have_text(f"{taken}{belief:.1%}")
    page.get_by_role("button", name=f"Why {taken} and not {true}?").click()
    expect(page.locator(".caption").nth(1)).to_have_text(f"for {taken} and not {true}")
    again = visit(page.evaluate("location.href"))
    expect(again.locator(".caption").nth(1)).to_have_text(f"for {taken} and not {true}")
    page.click("#next")
    expect(settled(page).locator("#why")).to_be_hidden()
    page.locator(".figure-choice").nth(1).select_option(label="One filter")
    page.locator(".layer-choice").nth(1).select_option("conv2")
    page.locator(".filter-choice").nth(1).fill("5")
    expect(page.locator(".legend").nth(1)).to_contain_text("conv2[5]")


def test_brushing_and_turning_move_the_scores_and_can_be_undone(visit, wrongly_labelled):
    page = settled(visit(wrongly_labelled[0].url))
    before, scores = picture(page), page.locator("#scores").inner_text()
    page.get_by_label("Removes points").check()
    drag(page, page.locator(".pane canvas").first, (0.05, 0.5), (0.95, 0.5))
    expect(page.locator("#scores")).to_contain_text("was")
    middle = len(before) // 2
    assert before[middle, :, 3].any()
    assert not picture(settled(page))[middle, :, 3].any()
    page.fill("#turn", "90")
    expect(page.locator("#turn + output")).to_have_text("90")
    page.click("#undo")
    page.click("#undo")
    assert settled(page).locator("#scores").inner_text() == scores
    assert np.array_equal(picture(page), before)


def test_a_slow_method_of_a_third_party_reports_progress_and_stops(visit, wrongly_labelled):
    page = settled(visit(wrongly_labelled[0].url))
    page.locator(".figure-choice").nth(1).select_option(label="Slow")
    expect(page.locator(".status").nth(1)).to_contain_text(re.compile(r"pass \d+"))
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".status").nth(1)).to_contain_text("Cancelled")
    page.fill("#scale", "1.5")  # The one worker must be free again to answer this.
    page.locator(".remove").nth(1).click()
    expect(page.locator("#scores")).to_contain_text("was")


def test_latent_sliders_change_the_decoded_shape(visit):
    model = pcx.load_model("autoencoder")
    with pcx.explore(model, pcx.load_data("cars", limit=4)) as explorer:
        page = settled(visit(explorer.url))
        page.locator("#latent input").first.press("End")
        expect(page.locator(".legend").last).to_contain_text("distance moved")
        high = picture(settled(page), 2)
        assert page.locator("#scores div span").first.bounding_box()["height"] < 50
        page.locator("#latent input").first.press("Home")
        page.wait_for_timeout(200)
        assert not np.array_equal(picture(settled(page), 2), high)
        page.close()


def test_a_click_between_points_explains_the_nearest(visit):
    model = pcx.load_model(task="segmentation")
    with pcx.explore(model, pcx.load_data("cars", limit=1)) as explorer:
        page = settled(visit(explorer.url))
        rows, columns = np.nonzero(picture(page)[..., 3])
        above_the_roof = {"x": columns[0] / 2, "y": rows[0] / 2 - 3}
        page.locator(".pane canvas").first.click(position=above_the_roof)
        expect(page.locator("#clear-region")).to_contain_text("Region of 1 point")
        ringed = np.argwhere((picture(settled(page)) == [208, 2, 27, 255]).all(2))
        assert ringed.mean(0) == pytest.approx([rows[0], columns[0]], abs=12)
        page.close()


def test_a_click_on_a_scan_explains_that_point(visit):
    points = np.random.default_rng(0).random((1500, 3)) * [3, 1, 1]
    network = torch.nn.Sequential(
        torch.nn.Conv1d(3, 8, 1), torch.nn.ReLU(), torch.nn.Conv1d(8, 2, 1)
    )
    model = pcx.wrap(network, task="segmentation", block_size=1, points=512, up="z")
    with pcx.explore(model, pcx.load_data([points], ids=["hall"], up="z")) as explorer:
        page = settled(visit(explorer.url))
        expect(page.locator(".caption").first).to_contain_text("1,500 of the 1,500 points of hall")
        page.locator(".pane canvas").first.click(position=on_a_point(page))
        expect(page.locator("#clear-region")).to_have_text("✕ Region of 1 point")
        page.get_by_label("Picks points to explain").check()
        drag(settled(page), page.locator(".pane canvas").nth(1), (0.1, 0.5), (0.9, 0.5))
        expect(page.locator("#clear-region")).to_have_text(re.compile(r"Region of \d\d+ points"))
        settled(page).close()
