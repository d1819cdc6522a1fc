"""The web application: one page, and one address for questions, both behind a secret token."""

import asyncio
import json
import re
import secrets
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor
from typing import Any

import pydantic
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route

import pcx
from pcx_plugins.explorer.questions import Question

Answer = Callable[[Question, pcx.Progress, Callable[[], None]], dict[str, Any]]

MOST_BYTES, MOST_WAITING = 4_000_000, 64
_OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
"""With any port, since a tunnel may change it."""
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_SECONDS_BETWEEN_REPORTS = 0.15


class _Cancelled(BaseException):
    """No `Exception`, so that nothing blames the interpreter for it."""


class _Job:
    def __init__(self, question: Question, stopping: threading.Event) -> None:
        self.question, self.message = question, "waiting for the model"
        self.is_wanted, self._stopping, self._passes = True, stopping, 0

    def run(self, answer: Answer) -> dict[str, Any]:
        try:
            self._before_pass()
            return {"answer": answer(self.question, pcx.silent, self._before_pass)}
        except _Cancelled:
            return {"error": "Cancelled."}
        except pcx.PcxError as error:
            return {"error": str(error)}

    def _before_pass(self) -> None:
        if self._stopping.is_set() or not self.is_wanted:
            raise _Cancelled
        self.message = f"pass {self._passes:,} through the model" if self._passes else ""
        self._passes += 1


def application(
    page: bytes, answer: Answer, token: str, worker: Executor, stopping: threading.Event
) -> Starlette:
    """`worker` must have one thread: interpreters put hooks on the model while they run."""
    waiting: set[_Job] = set()

    def admit(request: Request) -> None:
        host = request.headers.get("host", "")
        if not _OWN_HOST.fullmatch(host):
            raise HTTPException(403, "The explorer answers only as localhost. Use an SSH tunnel.")
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            raise HTTPException(403, "The explorer answers only its own page.")
        if not secrets.compare_digest(request.path_params["token"].encode(), token.encode()):
            raise HTTPException(403, "Open the whole address that pcx explore has printed.")

    async def show(request: Request) -> Response:
        admit(request)
        return HTMLResponse(page, headers=_HEADERS)

    async def ask(request: Request) -> Response:
        admit(request)
        job = _Job(await _question(request), stopping)
        if len(waiting) >= MOST_WAITING:
            raise HTTPException(429, "Too many questions are waiting for the model. Try again.")
        waiting.add(job)
        done = asyncio.wrap_future(worker.submit(job.run, answer))
        done.add_done_callback(lambda _: waiting.discard(job))
        lines = _lines(request, job, done)
        return StreamingResponse(lines, media_type="application/x-ndjson", headers=_HEADERS)

    routes = [Route("/{token}/", show), Route("/{token}/ask", ask, methods=["POST"])]
    return Starlette(routes=routes)


async def _question(request: Request) -> Question:
    body = bytearray()
    async for piece in request.stream():
        if len(body := body + piece) > MOST_BYTES:
            raise HTTPException(413, f"A question may have up to {MOST_BYTES:,} bytes.")
    try:
        return Question.model_validate_json(body)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:100]
        raise HTTPException(422, f"Cannot use the question. {place}: {first['msg']}") from None


async def _lines(
    request: Request, job: _Job, done: "asyncio.Future[dict[str, Any]]"
) -> AsyncIterator[str]:
    """Reports of progress, and then the answer. A reader who hangs up cancels the work."""
    try:
        while not (await asyncio.wait([done], timeout=_SECONDS_BETWEEN_REPORTS))[0]:
            if await request.is_disconnected():
                return
            yield json.dumps({"progress": job.message}) + "\n"
        yield json.dumps(done.result(), separators=(",", ":")) + "\n"
    finally:
        job.is_wanted = False
