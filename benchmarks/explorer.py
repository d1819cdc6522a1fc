"""How soon the live explorer answers: python benchmarks/explorer.py [FLAGS OF pcx explore]

Each time is the median from an action in headless Chromium to the painted answer.
"""

import shutil
import statistics
import subprocess
import sys

from playwright.sync_api import sync_playwright

from measure import PCX, row, table

TIMED = """async (action) => {
    const started = performance.now();
    const canvas = document.querySelectorAll(".pane canvas")[1];
    const stroke = (name, share) => {
        const { x, y, width, height } = canvas.getBoundingClientRect();
        const place = { clientX: x + width / 2, clientY: y + height * share };
        canvas.dispatchEvent(new PointerEvent(name, { pointerId: 1, ...place }));
    };
    if (action === "next") document.getElementById("next").click();
    else if (action === "zoom") document.getElementById("zoom-in").click();
    else ["down", "move", "up"].forEach((name, at) => stroke(`pointer${name}`, at ? 0.9 : 0.1));
    if (action === "brush" && document.getElementById("undo").disabled)
        throw new Error("The stroke removed no point.");
    while (document.querySelector("[data-state=running], #scores[aria-busy=true]"))
        await new Promise((resolve) => setTimeout(resolve, 1));
    await new Promise(requestAnimationFrame);
    return performance.now() - started;
}"""
ACTIONS = {"next": "The next object", "brush": "A brush stroke", "zoom": "A frame while moving"}


def main(flags):
    command = [*PCX, "explore", "--no-browser", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1400, "height": 1000})
                page.goto(server.stdout.readline())
                page.wait_for_selector("body[data-ready]")
                page.get_by_label("Removes points").check()
                page.evaluate("Element.prototype.setPointerCapture = () => {}; 0")
                table("Action", "ms")
                for action, name in ACTIONS.items():
                    times = []
                    for _ in range(9):
                        if action == "brush":  # A fresh object, or the stroke finds no points.
                            page.evaluate(TIMED, "next")
                        times.append(page.evaluate(TIMED, action))
                    row(name, f"{statistics.median(times):.0f}")
        finally:
            server.terminate()


if __name__ == "__main__":
    main(sys.argv[1:] or ["--interpreter=cam"])
