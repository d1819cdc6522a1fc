"""Fonts for names in scripts that matplotlib's own font lacks."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.font_manager import fontManager

_EAST_ASIAN = ("Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei", "Malgun Gothic")


@contextmanager
def fallback_fonts() -> Iterator[None]:
    """A letter that no installed font has is drawn as a box, without a warning for each."""
    installed = [name for name in _EAST_ASIAN if name in fontManager.get_font_names()]
    families = [*matplotlib.rcParams["font.family"], *installed]
    with matplotlib.rc_context({"font.family": families}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from font")
        yield
