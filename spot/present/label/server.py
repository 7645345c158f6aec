"""The web server behind the page. It listens on loopback, and answers only below its secret path."""

import asyncio
import secrets
import signal
import threading
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from aiohttp import web

from spot.annotations import EVERY_FRAME
from spot.errors import InputError, SpotError, UsageError
from spot.present.label import priority
from spot.present.label.final import run_command
from spot.present.label.project import Conflict, Project
from spot.present.label.session import Session
from spot.present.pages import asset, script
from spot.store import storage

_HOST = "127.0.0.1"
_SCRIPTS = (
    "api.js",
    "video.js",
    "player.js",
    "stage.js",
    "gestures.js",
    "timelines.js",
    "review.js",
    "panels.js",
    "keys.js",
    "main.js",
)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_OPEN_VIDEOS = 3
_MAX_REQUEST_BYTES = 64 << 20
_MAX_TRACK_FRAMES, _MAX_TIMELINES, _MAX_BINS, _MAX_BRIGHTEN = 200, 100, 8000, 4

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def serve(project: Project, port: int, ready: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM. `ready` is given the page's address. Port 0 picks a free one."""
    videos, token = _Videos(project), secrets.token_urlsafe(24)

    async def run() -> None:
        runner = web.AppRunner(_application(videos, token), access_log=None, shutdown_timeout=2)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, _HOST, port).start()
            except (OSError, OverflowError) as error:
                raise UsageError(f"cannot listen on port {port}: {error}; choose another --port") from None
            stopped = asyncio.Event()
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stopped.set)
            ready(f"http://{_HOST}:{runner.addresses[0][1]}/{token}/")
            await stopped.wait()
        finally:
            await runner.cleanup()

    try:
        asyncio.run(run())
    finally:
        videos.close()


class _Videos:
    """The project's videos by their place in its list. Only the few that were used last stay open."""

    def __init__(self, project: Project) -> None:
        self._project, self._lock = project, threading.Lock()
        self._open: OrderedDict[str, Session] = OrderedDict()
        self._notes: dict[str, dict[str, Any]] = {}

    def session(self, number: int) -> Session:
        if number >= len(self._project.video_ids):
            raise web.HTTPNotFound
        video_id = self._project.video_ids[number]
        with self._lock:
            if video_id not in self._open:
                try:
                    self._open[video_id] = Session(self._project, video_id)
                except SpotError as error:
                    self._notes[video_id] = {"problem": storage.redact(str(error))}
                    raise
            self._open.move_to_end(video_id)
            if len(self._open) > _OPEN_VIDEOS:
                oldest, session = self._open.popitem(last=False)
                self._notes[oldest] = session.summary() | {"share": None}
                threading.Thread(target=session.close).start()
            return self._open[video_id]

    def listing(self) -> dict[str, Any]:
        notes = self._notes | {video_id: each.summary() for video_id, each in self._open.copy().items()}
        videos = [
            {
                "id": entry.video_id,
                "has_prompts": any(segment.prompts or segment.detections for segment in entry.segments),
                "has_truth": any(segment.truth for segment in entry.segments),
                "problem": entry.problem and storage.redact(entry.problem),
            }
            | notes.get(entry.video_id, {})
            for entry in self._project.entries()
        ]
        return {"videos": videos, "command": run_command(self._project.manifest)}

    def close(self) -> None:
        for session in self._open.values():
            session.close()


def _application(videos: _Videos, token: str) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        """Another site can make a browser send requests here, under its own name too (DNS rebinding)."""
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        given = request.raw_path.partition("?")[0].split("/")[1:2]
        if (
            host.partition(":")[0] not in (_HOST, "localhost")
            or origin not in (None, f"http://{host}")
            or not secrets.compare_digest("".join(given).encode(errors="replace"), token.encode())
        ):
            return web.Response(status=403, text="Open the address that `spot label` printed.\n")
        try:
            response = await handler(request)
        except SpotError as error:
            status = 409 if isinstance(error, Conflict) else 400 if isinstance(error, InputError) else 503
            response = web.Response(status=status, text=storage.redact(str(error)))
        response.headers.update(_HEADERS)
        return response

    def constant(text: str, kind: str) -> Handler:
        async def handler(_: web.Request) -> web.Response:
            return web.Response(text=text, content_type=kind)

        return handler

    def about_a_video(answer: Callable[[Session, Any], Any]) -> Handler:
        """`answer` runs on a thread, with the query or the body. It gives a JPEG, or values for JSON."""

        async def handler(request: web.Request) -> web.Response:
            given: Any = request.query
            if request.method == "PUT":
                with suppress(ValueError, RecursionError):
                    given = await request.json()
                if not isinstance(given, dict):
                    raise InputError("the request is not a JSON object")
            number = int(request.match_info["video"])
            with priority.awaited():
                result = await asyncio.to_thread(lambda: answer(videos.session(number), given))
            if isinstance(result, bytes):
                return web.Response(body=result, content_type="image/jpeg")
            return web.json_response(result)

        return handler

    async def listing(_: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(videos.listing))

    application = web.Application(middlewares=[guard], client_max_size=_MAX_REQUEST_BYTES)
    video = rf"/{token}/videos/{{video:[0-9]{{1,9}}}}"
    application.add_routes(
        [
            web.get(f"/{token}/", constant(asset(__package__, "page.html"), "text/html")),
            web.get(f"/{token}/style.css", constant(asset(__package__, "style.css"), "text/css")),
            web.get(f"/{token}/script.js", constant(script(__package__, _SCRIPTS), "text/javascript")),
            web.get(f"/{token}/videos", listing),
            web.get(video, about_a_video(lambda session, query: session.state(query.get("version")))),
            web.get(f"{video}/picture", about_a_video(_picture)),
            web.get(f"{video}/tracks", about_a_video(_tracks)),
            web.get(f"{video}/timelines", about_a_video(_timelines)),
            web.put(f"{video}/prompts", about_a_video(_save_prompts)),
            web.put(f"{video}/scale", about_a_video(_save_scale)),
        ]
    )
    return application


def _picture(session: Session, query: Any) -> bytes:
    brighten = _number(query, "brighten", 0, _MAX_BRIGHTEN) if "brighten" in query else 0
    return session.pictures.jpeg(_number(query, "frame"), brighten, aside="aside" in query)


def _tracks(session: Session, query: Any) -> Any:
    start = _number(query, "start")
    return session.tracks(start, _number(query, "stop", start, start + _MAX_TRACK_FRAMES))


def _timelines(session: Session, query: Any) -> Any:
    first, start = _number(query, "first"), _number(query, "start")
    objects = slice(first, first + _number(query, "count", 0, _MAX_TIMELINES))
    stop, bins = _number(query, "stop", start + 1), _number(query, "bins", 1, _MAX_BINS)
    return session.timelines(objects, start, stop, bins)


def _save_prompts(session: Session, body: dict[str, Any]) -> Any:
    session.save(body.get("objects"), body.get("version", ""))
    return session.state()


def _save_scale(session: Session, body: dict[str, Any]) -> Any:
    session.save_scale(body.get("pixels_per_unit"), body.get("was"))
    return session.state()


def _number(query: Any, name: str, least: int = 0, most: int = len(EVERY_FRAME)) -> int:
    with suppress(ValueError):
        if least <= (number := int(query.get(name, ""))) <= most:
            return number
    raise InputError(f"{name} must be a whole number from {least} to {most}")
