"""The report in a real browser. Any console error or network request fails a test."""

import re
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import pcx
from browsing import PHONE, chart, click_mark, drag, extent, listed, picture
from drawn import CLASSES, pole, results_of, study
from pcx.figures import Chart, Clouds, Series, Table, View


def test_it_opens_with_findings_notes_and_failures_and_ends_with_the_command(visit):
    result = {
        "findings": ("All is well.",),
        "metrics": {"loss": 4.5e-4},
        "meanings": {"loss": "low"},
    }
    page = visit(study(result=result, notes=("Assumed z up.",), failures={"other": "It broke."}))
    text = page.locator("main").inner_text()
    landmarks = ["It broke.", "Assumed z up.", "All is well.", "0.00045", "Bars", "pcx run --int"]
    assert sorted(landmarks, key=text.index) == landmarks
    assert "Drawn for 4 of the 6 objects." in page.locator("#holding").inner_text()


def test_choosing_objects(visit):
    page = visit(study())
    assert listed(page) == [0, 1, 2, 4, 3, 5]
    page.select_option("#order", label="Worst first: score (method)")
    assert listed(page) == [4, 1, 5, 2, 3, 0]
    expect(page.locator("#object-name")).to_have_text("object_4")
    page.check("#misclassified")
    assert listed(page) == [1, 5]
    expect(page.locator("#facts")).to_contain_text("chair taken for table")
    page.click("#next")
    expect(page.locator(".status").first).to_contain_text("not among the 4 that are drawn")
    page.check("#drawn")
    assert listed(page) == [1]
    page.uncheck("#misclassified")
    page.select_option("#class-filter", label="chair")
    assert listed(page) == [1, 0]
    page.fill("#search", "T_0")
    assert listed(page) == [0]
    page.fill("#search", "nothing")
    expect(page.locator("#matches")).to_have_text("No object matches.")


def test_views_share_a_camera_and_a_scale(visit):
    page = visit(study())
    ends = page.locator(".pane .bar span:last-child")
    assert [round(float(end)) for end in ends.all_text_contents()] == [4, 4]
    page.uncheck("#share")
    assert [round(float(end)) for end in ends.all_text_contents()] == [1, 4]
    page.locator(".view-choice").nth(1).select_option("signed")
    low, _, high = page.locator(".pane .bar").nth(1).locator("span").all_text_contents()
    assert float(low) == -float(high) == pytest.approx(-0.8, abs=0.02)

    page.locator(".view-choice").nth(1).select_option("low")
    before = picture(page, 1)
    drag(page, page.locator(".pane canvas").first, (0.2, 0.5), (0.7, 0.5))
    assert not np.array_equal(picture(page, 1), before)
    assert np.array_equal(picture(page, 0), picture(page, 1))
    page.click("#reset")
    assert np.array_equal(picture(page, 1), before)
    page.click("#zoom-out")
    assert extent(picture(page, 1))[0] == pytest.approx(0.8 * extent(before)[0], rel=0.03)
    page.click("#add-view")
    page.click("#add-view")
    expect(page.locator(".pane")).to_have_count(4)
    page.locator(".remove").first.click()
    expect(page.locator(".pane")).to_have_count(3)


@pytest.mark.parametrize("up", ["y", "z"])
def test_objects_stand_upright_and_hovering_gives_values(visit, up):
    points = pole("xyz".index(up)) + 5000
    values = np.where(points.sum(2) > 15000.5, 1234.0, 0.0)
    view = View(name="pole", points=points, values=values, quantity="heat")
    page = visit(results_of(Clouds(title="Pole", objects=[0], views=(view,)), up=up))
    wide, tall = extent(picture(page))
    assert tall > 8 * wide
    canvas = page.locator(".pane canvas")
    box = canvas.bounding_box()
    for share, reading in ((0.2, "heat: 1234\n"), (0.8, "heat: 0\n")):
        canvas.hover(position={"x": box["width"] / 2, "y": share * box["height"]})
        assert page.locator(".tip").inner_text().startswith(reading)


def test_axes_are_equal(visit):
    ball = np.random.default_rng(0).normal(size=(1, 4000, 3))
    view = View(name="ball", points=ball / np.linalg.norm(ball, axis=2, keepdims=True))
    wide, tall = extent(picture(visit(results_of(Clouds(title="Ball", views=(view,))))))
    assert wide == pytest.approx(tall, rel=0.02)


def test_the_slider_moves_a_cloud_through_a_fixed_frame(visit):
    page = visit(study())
    page.locator("figure", has_text="Shifts").get_by_text("Open in the explorer").click()
    assert page.locator(".row-choice option").all_text_contents() == ["near", "far"]
    places = []
    for step in range(3):
        page.fill("#step", str(step))
        expect(page.locator("#step-name")).to_have_text(f"shift {step}")
        places.append(np.nonzero(picture(page)[..., 3])[1].mean())
    assert places[2] - places[1] == pytest.approx(places[1] - places[0], abs=3)
    assert places[1] - places[0] > 50
    page.click("#add-view")
    assert page.locator(".row-choice option:checked").all_text_contents() == ["near", "far"]
    page.click("#play")
    expect(page.locator("#step-name")).not_to_have_text("shift 2")


def test_marks_and_rows_open_their_objects(visit):
    page = visit(study())

    def opened(name, objects):
        expect(page.locator("#overlay #object-name")).to_have_text(name)
        assert listed(page) == objects
        page.keyboard.press("Escape")
        expect(page.locator("#dock #explorer")).to_have_count(1)

    click_mark(page, chart(page, "Bars").locator(".bars .point").nth(2))
    opened("object_4", [4, 5])
    click_mark(page, chart(page, "Map").locator(".points .point").nth(3))
    opened("object_3", [3, 2, 5, 0, 1, 4])
    click_mark(page, chart(page, "Spread").locator(".bars .point").first)
    opened("object_1", [1, 4])
    table = page.locator("figure[data-kind=table]")
    for _ in range(2):
        table.get_by_role("button", name="score").click()
    table.locator("tbody tr").nth(1).click()
    opened("object_3", [0, 3, 2, 5, 1, 4])


def test_without_sketches_a_point_opens_the_nearest_drawn_object(visit):
    page = visit(study(), {"sketches": False})
    assert page.evaluate("document.getElementById('packed-sketches').text.length") < 20
    click_mark(page, chart(page, "Map").locator(".points .point").nth(3))
    expect(page.locator("#group")).to_contain_text("nearest to object_3")
    assert listed(page) == [2, 0, 1, 4]


def test_a_class_keeps_its_colour(visit):
    page = visit(study())
    page.locator(".view-choice").first.select_option("votes")
    colour = "(node) => getComputedStyle(node).backgroundColor"
    key = page.locator(".legend button", has_text="chair").locator(".swatch").evaluate(colour)
    assert page.locator("#facts .swatch").evaluate(colour) == key
    bars = chart(page, "Bars").locator(".bars path")
    assert [bar.evaluate("(node) => node.style.fill") == key for bar in bars.all()] == [1, 0, 0]
    line = chart(page, "Curves").locator(".js-line").last
    assert line.evaluate("(node) => node.style.stroke") == key


def test_names_stay_text(visit):
    names = ("</script><img src=x onerror=alert(1)>", "<b>&amp;%{y}</b>", "=1+1")
    ids = [f"{name}{number}" for number, name in enumerate(names * 2)]
    result = {"findings": names, "metrics": dict.fromkeys(names, 1)}
    page = visit(study(names, ids=ids, notes=names, result=result, failures={names[0]: names[1]}))
    assert set(chart(page, "Bars").locator(".xtick, .ytick").all_text_contents()) >= set(names)
    assert sorted(page.locator("#objects b").all_text_contents()) == sorted(ids)
    assert tuple(page.locator(".findings p").all_text_contents()) == names
    assert set(page.locator(".rows td:first-child").all_text_contents()) == set(names)
    click_mark(page, chart(page, "Map").locator(".points .point").nth(1))
    expect(page.locator("#object-name")).to_have_text(ids[1])
    assert page.locator("img").count() == 0


def test_a_phone_needs_no_sideways_scrolling(visit):
    page = visit(study(ids=[f"{'long' * 30}_{number}" for number in range(6)]), **PHONE)
    for title in ("Bars", "Map", "Spread", "Boxes", "Curves"):
        assert chart(page, title).locator(".main-svg").first.bounding_box()["width"] < 375
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    bar = chart(page, "Bars").locator(".bars .point").nth(1).bounding_box()
    page.touchscreen.tap(bar["x"] + bar["width"] / 2, bar["y"] + bar["height"] / 2)
    expect(page.locator("#overlay #object-name")).to_contain_text("_2")
    page.locator("#objects button").nth(1).tap()
    expect(page.locator("#object-name")).to_contain_text("_3")


def test_the_size_is_bounded_and_the_page_says_what_it_holds(visit):
    random, count = np.random.default_rng(0), 600
    many = View(name="many", points=random.random((count, 1024, 3), np.float32))
    huge = View(name="huge", points=random.random((1, 500_000, 3), np.float32))
    results = results_of(
        Clouds(title="Many", objects=np.arange(count), views=(many,)),
        Clouds(title="Huge", views=(huge,)),
        Table(title="Worst", columns={"loss": [9]}, objects=[count - 1], worst_first="loss"),
        ids=[f"object_{number}" for number in range(count)],
        labels=np.arange(count) * 3 // count,
        class_names=CLASSES,
    )
    page = visit(results, {"megabytes": 0.5})
    assert Path("out/report.html").stat().st_size < 0.65e6  # The rest is the page's own code.
    said = re.match(r"Drawn for (\d+) of the 600", page.locator("#holding").inner_text())
    page.check("#drawn")
    assert len(listed(page)) == int(said[1])
    *others, worst = listed(page)
    assert worst == count - 1
    assert np.ptp(np.bincount(np.array(others) // 200, minlength=3)) <= 1
    page.select_option(".figure-choice", label="method: Huge")
    expect(page.locator(".caption")).to_contain_text("40,000 of 500,000 points")


def test_degenerate_figures_are_drawn(visit):
    nothing, same = np.full((1, 5), np.nan), np.zeros((1, 5, 3))
    views = tuple(
        View(name=str(number), points=same, values=values, emphasis=True)
        for number, values in enumerate([nothing, np.zeros((1, 5)), np.full((1, 5), np.inf)])
    )
    kinds = ("bar", "line", "scatter", "box", "histogram")
    series = (Series(name="none", y=[]), Series(name="nan", y=[np.nan]), Series(name="one", y=[1]))
    results = results_of(
        Clouds(title="Flat", views=views, layout="together"),
        Clouds(title="None", objects=[], views=(View(name="", points=np.zeros((0, 5, 3))),)),
        Table(title="Empty", columns={"a": []}),
        Table(title="Gaps", columns={"a": [np.nan, 4e-5], "b": [True, False]}),
        *(Chart(title=kind, kind=kind, series=series) for kind in kinds),
    )
    page = visit(results)
    assert all(picture(page, pane)[..., 3].any() for pane in range(3))
    assert page.locator(".rows td").all_text_contents() == ["–", "true", "4.00e-5", "false"]
    for kind in kinds:
        chart(page, kind)


def test_a_real_run_in_a_notebook(visit, demo, shapes):
    results = pcx.interpret(demo, shapes, ["eca", "cam", "entropy", "accuracy"], examples=3)
    for shown, sections in ((results, 4), (results["cam"], 1)):
        notebook = Path("notebook.html")
        notebook.write_text(f"<!doctype html><meta charset=utf-8>{shown._repr_html_()}", "utf-8")
        frame = visit(notebook).frames[-1]
        expect(frame.locator(".findings article")).to_have_count(sections)
        frame.locator("#objects button", has_text=shapes.ids[-1]).click()
        expect(frame.locator("#object-name")).to_have_text(shapes.ids[-1])
        frame.get_by_role("link", name="Provenance").click()
        expect(frame.locator("#provenance")).to_be_in_viewport()
