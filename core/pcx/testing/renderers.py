"""The checks on a renderer."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from pcx.base.errors import PcxError, PluginError
from pcx.plugins.options import options_of
from pcx.results import Result, Results
from pcx.results.rendering import NamesItsFiles
from pcx.testing.gallery import gallery
from pcx.testing.suite import SkippedError, Suite, essential


class RendererChecks(Suite):
    files: Mapping[str, bytes]

    def _render(self, results: Results, remedy: str) -> Mapping[str, bytes]:
        try:
            with self.part.guard():
                files = self.part.load()(options_of(self.part, None)).render(results)
        except PluginError as error:
            raise PluginError(f"{error}. {remedy}") from error
        except PcxError as refusal:  # Such as a window where there is no screen.
            raise SkippedError(str(refusal)) from refusal
        self.require(
            isinstance(files, Mapping) and all(isinstance(file, bytes) for file in files.values()),
            "must return a dict from file names to bytes. Use text.encode().",
        )
        return dict(files)

    @essential
    def check_figures(self) -> None:
        """Takes every kind of figure."""
        self.require_members("render")
        self.results = gallery()
        self._before = _content(self.results)
        self.files = self._render(self.results, "Draw each kind in pcx.figures, or pass over it.")

    def check_names(self) -> None:
        """Keeps its files inside the result folder."""
        for name in self.files:
            path = PurePosixPath(name)
            self.require(
                not path.is_absolute() and ".." not in path.parts and name != "result.json",
                f"would write {name!r}. Titles and ids are users' text: keep only their letters "
                "and digits in a file name.",
            )
        named = own.files if isinstance(own := self.part.load(), NamesItsFiles) else ()
        missing = sorted(set(named) - self.files.keys())
        self.require(not missing, f"announces {missing} and does not return it. Correct `files`.")

    def check_results_untouched(self) -> None:
        """Leaves the results as they were."""
        self.require(_content(self.results) == self._before, "changes an array. Copy it first.")

    def check_no_figures(self) -> None:
        """Takes a result without figures."""
        bare = replace(self.results, results={"bare": Result(metrics={"one": 1})})
        self._render(bare, "A result may have only metrics.")


def _content(results: Results) -> list[str]:
    return [result.model_dump_json() for result in results.values()]
