"""Finding one's way in the report: by mouse, by keyboard, on a phone, and through its address."""

import shlex
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import pcx
from browsing import PHONE, chart, click_mark, drag, listed, on_a_point, picture
from drawn import CLASSES, LABELS, PREDICTED, pole, results_of, study
from pcx.figures import Chart, Clouds, Series, Table, View


def test_the_overlay_takes_clicks_and_stops_playing_when_closed(visit):
    page = visit(study())
    page.locator("figure", has_text="Shifts").get_by_text("Open in the explorer").click()
    for box in ("#misclassified", "#drawn"):
        page.click(box)
        expect(page.locator(box)).to_be_checked()
    page.locator("#misclassified").uncheck()
    page.click("#play")
    page.click("#lift")
    expect(page.locator("#dock #play")).to_have_text("Play")


def test_a_missing_picture_gives_the_command_and_the_object_stays(visit):
    page = visit(study(ids=[*(f"object_{n}" for n in range(5)), "it's_5"]))
    page.locator("#objects button", has_text="_5").click()
    assert not picture(page)[..., 3].any()
    command = shlex.split(page.locator(".status code").first.inner_text())
    assert command == ["pcx", "run", "--interpreter", "method", "--objects=it's_5"]
    page.locator(".figure-choice").first.select_option(label="method: Shifts")
    expect(page.locator("#object-name")).to_have_text("it's_5")
    expect(page.locator("#steps")).to_be_hidden()
    assert not picture(page)[..., 3].any()


def test_a_second_branch_has_mistakes_of_its_own(visit):
    own = {"predicted": [0, 0, 0, 1, 2, 2], "predictor": "the side branch"}
    texts = {"title": "In words", "about": "It counts.", "yardstick": "More than 3."}
    page = visit(study(result=own | texts))
    page.check("#misclassified")
    assert listed(page) == [2]
    expect(page.locator("#facts")).to_contain_text("lamp taken for chair by the side branch")
    for text in texts.values():
        expect(page.locator(".findings")).to_contain_text(text)


def test_a_group_opens_its_members_and_lends_them_no_numbers(visit):
    groups = Table(
        title="Groups",
        columns={"group": ["a", "b", "c"], "size": [2, 2, 2]},
        members=([0, 1], [4, 2], [3, 5]),
    )
    each = Table(title="Each", columns={"group": [*"aabcbc"]}, objects=range(6), grouped_by="group")
    page = visit(results_of(study()["method"].figures[0], groups, each))
    page.locator("figure", has_text="Groups").locator("tbody tr").nth(1).click()
    assert listed(page) == [4, 2]
    expect(page.locator("#facts")).to_have_text("group b")


def test_tiles_share_a_scale(visit):
    values = np.linspace(0, 1, 200) * [[1], [2], [5], [9]]
    view = View(name="heat", points=pole().repeat(4, 0), values=values, quantity="heat")
    page = visit(results_of(Clouds(title="Four", names=tuple("abcd"), views=(view,))))
    assert page.locator(".gallery .bar span:last-child").all_text_contents() == ["9"] * 4


def test_the_legend_leads_with_the_true_and_predicted_class_and_forgets_a_pick(visit):
    names = (*CLASSES, *(f"class {n}" for n in range(37)))
    votes = np.r_[[0] * 5, [2] * 10, [7] * 150, np.arange(5, 40)][None].repeat(2, 0)
    view = View(
        name="votes",
        points=pole().repeat(2, 0),
        values=votes,
        scale="categorical",
        categories=names,
    )
    figure = Clouds(title="Votes", objects=[1, 2], views=(view,))
    page = visit(results_of(figure, labels=LABELS, predicted=PREDICTED, class_names=names))
    keys = page.locator(".legend button")
    assert keys.all_text_contents() == ["chair 3%", "table 5%", "class 4 76%", "34 rarer 17%"]
    keys.first.press("Enter")
    expect(keys.first).to_have_attribute("aria-pressed", "true")
    expect(keys.first).to_be_focused()
    page.click("#next")
    expect(page.locator(".legend [aria-pressed=true]")).to_have_count(0)


def test_charts_keep_their_zoom_their_bounds_and_their_smallest_bins(visit):
    count = 300
    sample = Series(name="loss", y=np.r_[np.zeros(count - 1), 9.0], objects=range(count))
    pair = tuple(Series(name=name, x=[0, 1, 2], y=[0, 1, 2]) for name in "ab")
    wide = Series(name="share", x=["a", "b"], y=[0.5, 0.6], error=[1.5, 1.5])
    results = results_of(
        study()["method"].figures[0],
        Chart(title="Pair", kind="scatter", series=pair),
        Chart(title="Shares", kind="bar", series=(wide,), y_limits=(0, 1)),
        Chart(title="Losses", kind="histogram", series=(sample,)),
        ids=[f"object_{number}" for number in range(count)],
    )
    page, span = visit(results), "(plot, axis) => plot._fullLayout[axis].range"
    assert chart(page, "Shares").locator(".plot").evaluate(span, "yaxis") == [0, 1]
    plot = chart(page, "Pair").locator(".plot")
    whole = plot.evaluate(span, "xaxis")
    drag(page, plot, (0.4, 0.3), (0.7, 0.6))
    page.wait_for_function(
        "([plot, low]) => plot._fullLayout.xaxis.range[0] > low",
        arg=[plot.element_handle(), whole[0]],
    )
    zoomed = plot.evaluate(span, "xaxis")
    chart(page, "Pair").get_by_role("button", name="b").first.click()
    expect(plot.locator(".scatterlayer .trace")).to_have_count(1)
    assert plot.evaluate(span, "xaxis") == zoomed
    click_mark(page, chart(page, "Losses").locator(".scatterlayer .point"))
    expect(page.locator("#overlay #object-name")).to_have_text(f"object_{count - 1}")


def test_the_keyboard(visit):
    rows = Table(title="Long", columns={"number": range(30)}, objects=np.arange(30) % 6)
    page = visit(results_of(study()["method"].figures[0], rows))
    expect(page.locator("#objects button[tabindex='0']")).to_have_count(1)
    page.locator("#objects button").first.press("ArrowDown")
    expect(page.locator("#objects button").nth(1)).to_be_focused()
    page.locator(".rows tbody tr").first.press("Enter")
    expect(page.locator("#overlay #lift")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#dock #explorer")).to_have_count(1)
    page.get_by_text("Show more").press("Enter")
    expect(page.locator(".rows tbody tr").nth(10)).to_be_focused()
    expect(page.locator("#overlay")).to_be_hidden()


def test_a_phone_shows_the_slider_and_the_lasso_and_back_closes_the_overlay(visit):
    page = visit(study(), **PHONE)
    expect(chart(page, "Map").get_by_label("Lasso Select")).to_be_visible()
    page.locator("figure", has_text="Shifts").get_by_text("Open in the explorer").tap()
    expect(page.locator("#step")).to_be_in_viewport()
    page.locator("#objects button").nth(1).tap()
    page.evaluate("history.back()")
    expect(page.locator("#dock #explorer")).to_have_count(1)


def test_the_address_keeps_the_object_the_views_and_the_camera(visit):
    page = visit(study())
    page.click("#next")
    page.locator(".view-choice").nth(1).select_option("signed")
    page.click("#zoom-out")
    page.wait_for_function("decodeURIComponent(location.hash).includes(',0.8,')")
    copied = visit(page.evaluate("location.href"))
    expect(copied.locator("#object-name")).to_have_text("object_1")
    assert np.array_equal(picture(copied, 1), picture(page, 1))
    page.evaluate("history.back()")
    expect(page.locator(".view-choice option:checked").nth(1)).to_have_text("high")
    page.evaluate("history.back()")
    expect(page.locator("#object-name")).to_have_text("object_0")
    damaged = visit(page.evaluate("location.href").partition("#")[0] + "#object=x&view=[&camera=1")
    expect(damaged.locator(".pane")).to_have_count(2)


def test_hovering_marks_the_same_point_in_every_view(visit):
    page = visit(study())
    page.locator(".pane canvas").first.hover(position=on_a_point(page))
    rings = page.locator(".ring:not([hidden])")
    expect(rings).to_have_count(2)
    first, second = (ring.evaluate("(n) => [n.offsetLeft, n.offsetTop]") for ring in rings.all())
    assert first == pytest.approx(second, abs=2)


def test_a_view_is_saved_with_its_legend(visit):
    page = visit(study())
    page.evaluate("""() => {
        const make = URL.createObjectURL;
        URL.createObjectURL = (blob) => make(window.saved = blob);
        HTMLAnchorElement.prototype.click = function () { window.savedAs = this.download; };
    }""")
    page.locator(".save").nth(1).click()
    page.wait_for_function("window.savedAs")
    assert page.evaluate("savedAs") == "object_0-Maps-high.png"
    content = page.evaluate("async () => [...new Uint8Array(await saved.arrayBuffer())]")
    (path := pcx.render(study(), "out")[0].with_name("saved.png")).write_bytes(bytes(content))
    bar = np.array(Image.open(path))[-72, :, :3].astype(int)
    assert bar[38] == pytest.approx([68, 1, 84], abs=6)  # viridis, from end to end
    assert bar[-39] == pytest.approx([253, 231, 37], abs=6)


def test_a_study_has_a_title_of_its_own(visit):
    results = study()
    titled = replace(results, provenance=results.provenance.model_copy(update={"title": "A or B"}))
    expect(visit(titled).locator("h1")).to_have_text("A or B")
