"""A stand-in for a web API, and for GitHub. It answers with what it was sent."""

import gzip
import hashlib
import http.server
import json
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from typing import NamedTuple


class Seen(NamedTuple):
    method: str
    path: str
    authorization: str | None


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(OSError):
            super().handle()

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def answer(self):
        body, authorization = self.body(), self.headers["Authorization"]
        self.server.seen.append(Seen(self.command, self.path, authorization))
        if ".git/" in self.path:
            return self.git(body) if authorization else self.reply(b"", 401, WWW_Authenticate="Basic")
        if self.path == "/stream":
            return self.stream(authorization.encode())
        if self.headers["Upgrade"] == "websocket":
            self.wfile.write(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            self.close_connection = True
            return self.wfile.write(self.rfile.readline().upper())
        echo = {"path": self.path, "authorization": authorization, "sha256": hashlib.sha256(body).hexdigest()}
        text = json.dumps(echo).encode()
        headers = {"Content_Type": "application/json", "X_Echo": authorization}
        if "gzip" in (self.headers["Accept-Encoding"] or ""):
            return self.reply(gzip.compress(text), Content_Encoding="gzip", **headers)
        return self.reply(text, **headers)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def stream(self, secret):
        """One event, the rest only once the client has asked for something else, and a secret in halves."""
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for chunk in (b"first\n" + secret[:-9], secret[-9:] + b"\n", b""):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            while self.server.seen[-1].path == "/stream":
                threading.Event().wait(0.01)

    def git(self, body):
        path, _, query = self.path.partition("?")
        env = {
            "GIT_PROJECT_ROOT": self.server.repositories,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "kim",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or "",
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        self.reply(content, **dict(line.split(": ", 1) for line in head.decode().split("\r\n")))


@contextmanager
def serving(lab, address, port, *, tls=True):
    with http.server.ThreadingHTTPServer(("", 0), Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket, server.seen = lab.listen(address, port), []
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(lab.certificate, lab.key)
            server.socket = context.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
