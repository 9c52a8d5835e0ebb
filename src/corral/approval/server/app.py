"""The web application: what every request must pass, and how failures are reported."""

import sys

import flask
import structlog
from flask import Flask, Response, abort, request
from structlog.processors import JSONRenderer, TimeStamper, add_log_level
from structlog.typing import Processor
from werkzeug.exceptions import HTTPException

from corral.approval import requests
from corral.approval.answers import Approver
from corral.approval.server import activity, page, runners
from corral.approval.server.access import Access, Role
from corral.base.errors import CorralError

MAX_BODY_BYTES = 8_000_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_ROLE_FOR: dict[str | None, Role] = {"page": "approver", "activity": "approver", "runners": "runner"}


def create(approver: Approver, access: Access, timeline: activity.Timeline) -> Flask:
    steps: list[Processor] = [add_log_level, TimeStamper(fmt="iso"), JSONRenderer()]
    log = structlog.wrap_logger(structlog.PrintLogger(sys.stderr), processors=steps)
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    app.register_blueprint(page.routes(approver, log))
    app.register_blueprint(activity.routes(timeline, log))
    app.register_blueprint(runners.routes(log))

    @app.get("/")
    def index() -> Response:
        return app.send_static_file("index.html")

    @app.before_request
    def admit() -> None:
        host = request.headers.get("Host", "")
        if not access.knows_host(host):
            abort(403, f"this server is not {host[:100]}; if it is, start it with --allow-host")
        if request.endpoint in ("index", "static", None):  # the same for everyone, and free of data
            return
        if request.origin is not None and not access.own_origin(request.origin, host):
            abort(403, "requests from other sites are refused")
        role = access.role(request.headers.get("Authorization", ""))
        if role is None:
            abort(401, "a valid token is needed")
        if role != _ROLE_FOR[request.blueprint]:
            abort(403, "a runner's token can only ask, and an approver's token can only answer")

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    def failure(status: int, message: str) -> tuple[Response, int]:
        if status != 404:
            log.warning("refused", status=status, why=message, path=request.path, peer=request.remote_addr)
        return flask.jsonify(error=message), status

    @app.errorhandler(HTTPException)
    def http_failure(error: HTTPException) -> tuple[Response, int]:
        return failure(error.code or 500, error.description or error.name)

    @app.errorhandler(ValueError)
    @app.errorhandler(RecursionError)
    def malformed(error: Exception) -> tuple[Response, int]:
        return failure(400, str(error))

    @app.errorhandler(CorralError)
    def own_failure(error: CorralError) -> tuple[Response, int]:
        status = {requests.Unknown: 404, requests.NotOpen: 409, requests.NotEnough: 409}.get(type(error), 500)
        return failure(status, error.message)

    return app
