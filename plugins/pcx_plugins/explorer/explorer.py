"""`pcx.explore`: serves the explorer from a thread of the calling program."""

import html
import secrets
import socket
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import uvicorn

import pcx
from pcx_plugins.explorer.answers import Answers
from pcx_plugins.explorer.server import application

_SUMMARIES = {
    "scores": "accuracy",
    "segmentation": "segmentation",
    "outputs": "regression",
    "point_outputs": "regression",
    "reconstruction": "reconstruction",
}


class Explorer:
    """A running explorer. In Jupyter it shows itself. `close` stops it, as does a `with` block.

    Args:
        session: The model and the data.
        results: What the page shows besides the live views. They must be of that session.
        port: The port to listen on. With 0, a free one is chosen.

    Attributes:
        url: The page's address. Whoever has it, on this machine, can ask the model.

    Examples:
        >>> explorer = pcx.explore(pcx.load_model(), pcx.load_data("shapes", limit=4))
        >>> explorer.url.startswith("http://localhost:")
        True
        >>> explorer.close()
    """

    def __init__(self, session: pcx.Session, results: pcx.Results, port: int = 0) -> None:
        answers, token = Answers(session, results), secrets.token_urlsafe(24)
        self._stopping, self._worker = threading.Event(), ThreadPoolExecutor(1, "pcx-explorer")
        app = application(answers.page(), answers.answer, token, self._worker, self._stopping)
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise pcx.PcxError(f"Cannot listen on port {port}: {error}. Choose another.") from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://localhost:{listener.getsockname()[1]}/{token}/"
        config = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=2
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Block until the explorer is closed, or the user presses Ctrl-C."""
        while self._thread.is_alive():
            self._stopping.wait(0.5)

    def close(self) -> None:
        """Stop serving, and cancel what is being computed."""
        self._stopping.set()
        self._server.should_exit = True
        self._thread.join()
        self._worker.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Explorer({self.url!r})"

    def _repr_html_(self) -> str:
        url = html.escape(self.url)
        return (
            f'<iframe title="pcx explorer" src="{url}" '
            'style="width: 100%; height: 820px; border: 1px solid #dfe3e9"></iframe>'
            f'<p><a href="{url}" target="_blank">Open it in a tab of its own</a></p>'
        )


def explore(
    model: pcx.Model,
    data: Any = None,
    interpreters: Iterable[Any] | str = (),
    *,
    results: pcx.Results | None = None,
    port: int = 0,
    points: int | None = None,
    seed: int = 0,
    allow_unusual_input: bool = False,
    registry: pcx.Registry | None = None,
    progress: pcx.Progress = pcx.silent,
) -> Explorer:
    """Serve a page on which any object can be explained and changed, and return at once.

    Args:
        model: From `load_model`, `train` or `wrap`. Do not use it while the page is computing.
        data: A `Dataset`, or anything that `load_data` takes. With `results`, give it only if it
            has moved or was no path.
        interpreters: Those to run on all the data first. By default the task's own scores.
        results: Earlier results of this model, to show in place of a new run.
        port: The port to listen on, at this machine only. With 0, a free one is chosen.
        points: The points in each cloud, in place of the model's own count.
        seed: For sampling points and objects, and for random methods and networks.
        allow_unusual_input: Go on even if the model seems to be fed wrongly.
        registry: Where to find the parts.
        progress: Called with a task's name, the amount done and the total.

    Returns:
        The running explorer, with its `url`.

    Examples:
        >>> with pcx.explore(pcx.load_model(), pcx.load_data("shapes", limit=8)) as explorer:
        ...     explorer.url.startswith("http://localhost:")
        True
    """
    if results is not None:
        session = pcx.Session.of(results, model, data, registry=registry, progress=progress)
        return Explorer(session, results, port)
    session = pcx.Session(
        model,
        data,
        points=points,
        seed=seed,
        allow_unusual_input=allow_unusual_input,
        registry=registry,
        progress=progress,
    )
    return Explorer(session, session.interpret(interpreters or [summary_for(session)]), port)


class Overview:
    """For a model that has no scores to report."""

    title = "Overview"
    needs = frozenset[str]()

    def __init__(self, options: pcx.Options, run: pcx.Run) -> None:
        pass

    def update(self, trace: pcx.Trace) -> None:
        pass

    def result(self) -> pcx.Result:
        return pcx.Result(findings=("Without labels, there is nothing to score.",))


def summary_for(session: pcx.Session) -> Any:
    """The interpreter that scores the model at its task."""
    name = _SUMMARIES.get(session.model.answer or "")
    return name if name and session.serves(name) else Overview
