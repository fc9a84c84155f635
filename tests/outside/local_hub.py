"""A small Hugging Face hub on the loopback interface, which can be told to misbehave."""

import contextlib
import hashlib
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Seen:
    """A request that a server received."""

    method: str
    name: str
    headers: dict


@dataclass
class Reply:
    status: int
    headers: dict
    body: bytes = b""
    cut: int | None = None  # the connection is closed after this many bytes of the body
    gate: threading.Event | None = None  # with this, the rest follows once the event is set


def etag_of(name, content):
    """The hub names a small file as git does, and a large one by its SHA-256."""
    if name.endswith(".json"):
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    return hashlib.sha256(content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        path = urlsplit(self.path).path
        request = Seen(self.command, path.rsplit("/", 1)[1], dict(self.headers))
        self.server.seen.append(request)
        reply = self.server.answer(path, request)
        for fault in self.server.faults:
            fault(request, reply)
        with contextlib.suppress(OSError):  # the client may hang up
            self.send(reply)

    def do_HEAD(self):
        self.do_GET()

    def send(self, reply):
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD":
            return
        self.wfile.write(reply.body[: reply.cut])
        if reply.gate:
            reply.gate.wait(60)
            self.wfile.write(reply.body[reply.cut :])
        elif reply.cut is not None:
            self.close_connection = True

    def log_message(self, *_):
        pass


class LocalHub(ThreadingHTTPServer):
    """Serves the repository owner/model. With a `store`, it redirects as the public hub does."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.commits, self.refs, self.seen, self.faults = {}, {}, [], []
        self.store = None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass

    def publish(self, files, revision="main"):
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits[commit] = files
        self.refs[revision] = commit
        return commit

    def redirect_weights_to(self, store):
        self.store, store.commits = store, self.commits

    def spoil(self, method, name, times=1000, headers=None, **changes):
        """Changes the next `times` replies to such requests."""
        left = iter(range(times))

        def fault(request, reply):
            if (request.method, request.name) == (method, name) and next(left, None) is not None:
                reply.headers.update(headers or {})
                vars(reply).update(changes)

        self.faults.append(fault)

    def downloads(self, name):
        return [seen for seen in self.seen if (seen.method, seen.name) == ("GET", name)]

    def answer(self, path, request):
        if path.startswith("/stored/"):
            return self.content(self.commits[path.split("/")[2]][request.name], request, {})
        if not path.startswith("/owner/model/resolve/"):
            return Reply(404, {"X-Error-Code": "RepoNotFound"})
        revision = unquote(path.split("/")[4])
        commit = self.refs.get(revision, revision)
        if commit not in self.commits:
            return Reply(404, {"X-Error-Code": "RevisionNotFound"})
        headers = {"X-Repo-Commit": commit}
        content = self.commits[commit].get(request.name)
        if content is None:
            return Reply(404, {**headers, "X-Error-Code": "EntryNotFound"})
        if not self.store:
            return self.content(content, request, headers)
        headers["X-Linked-Etag"] = f'"{etag_of(request.name, content)}"'
        headers["Location"] = f"/stored/{commit}/{request.name}"
        if request.name.endswith(".json"):
            return Reply(307, headers, b"Temporary Redirect")
        headers["Location"] = self.store.url + headers["Location"] + "?signature=hidden"
        return Reply(302, {**headers, "X-Linked-Size": len(content)}, b"Found")

    def content(self, content, request, headers):
        headers["ETag"] = f'"{etag_of(request.name, content)}"'
        if "Range" not in request.headers:
            return Reply(200, headers, content)
        first = int(request.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        headers["Content-Range"] = f"bytes {first}-{len(content) - 1}/{len(content)}"
        return Reply(206, headers, content[first:])
