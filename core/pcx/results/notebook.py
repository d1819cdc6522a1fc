"""Shows results in a Jupyter notebook."""

import html
from typing import Any

from pcx.plugins.options import options_of
from pcx.plugins.registry import Registry


def notebook_frame(results: Any) -> str:
    """The report in a frame of its own, where neither it nor the notebook can disturb the other."""
    renderer = Registry().named("renderer", "html")
    (page,) = renderer.load()(options_of(renderer, None)).render(results).values()
    return (
        f'<iframe title="pcx report" srcdoc="{html.escape(page.decode())}" '
        'sandbox="allow-scripts allow-downloads" '
        'style="width: 100%; height: 760px; border: 1px solid #dfe3e9"></iframe>'
    )
