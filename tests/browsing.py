"""Pages in real browsers. Any console error or request to another place fails a test."""

import base64
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import pcx
from drawn import need

PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request):
    path = need(request.param)
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=path)
        else:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=path)


@pytest.fixture
def visit(browser):
    problems, contexts = [], []

    def open_page(what, options=None, **device):
        """Results, a file or an address."""
        if device and browser.browser_type.name != "chromium":
            pytest.skip("only Chromium can pretend to be a phone")
        if isinstance(what, pcx.Results):
            (what,) = pcx.render(what, "out", options={"html": options or {}})
        address = what.resolve().as_uri() if isinstance(what, Path) else what
        own = (address.partition("#")[0], "blob:", "data:")
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog))
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("request", lambda asked: asked.url.startswith(own) or problems.append(asked.url))
        page.goto(address)
        page.frames[-1].wait_for_selector("body[data-ready]")
        return page

    expect.set_options(timeout=15_000)
    yield open_page
    for context in contexts:
        context.close()
    assert not problems


def picture(page, pane=0):
    """(height, width, 4), once pending frames are drawn, without the axes in the corner."""
    script = """async (canvas) => {
        for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
        return canvas.toDataURL();
    }"""
    address = page.locator(".pane canvas").nth(pane).evaluate(script)
    pixels = np.array(Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))))
    pixels[-110:, :110] = 0
    return pixels


def extent(pixels):
    rows, columns = np.nonzero(pixels[..., 3])
    return np.ptp(columns), np.ptp(rows)


def on_a_point(page, pane=0):
    """A place on the canvas that is well inside a drawn point."""
    from scipy.ndimage import distance_transform_edt

    depth = distance_transform_edt(picture(page, pane)[..., 3])
    y, x = np.unravel_index(depth.argmax(), depth.shape)
    return {"x": x / 2, "y": y / 2}


def chart(page, title):
    figure = page.locator("figure", has=page.get_by_role("heading", name=title, exact=True))
    figure.scroll_into_view_if_needed()
    expect(figure).to_have_attribute("data-drawn", "", timeout=30_000)
    return figure


def click_mark(page, mark):
    """Plotly listens on a layer above its marks, and needs the pointer to rest first."""
    box = mark.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.wait_for_selector(".hoverlayer .hovertext")
    page.mouse.down()
    page.mouse.up()


def drag(page, canvas, start, end):
    """Between two places, each given as shares of the canvas's width and height."""
    canvas.scroll_into_view_if_needed()
    box = canvas.bounding_box()
    first, last = (
        (box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end)
    )
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(*last, steps=3)
    page.mouse.up()


def listed(page):
    return [int(name.split("_")[1]) for name in page.locator("#objects b").all_text_contents()]
