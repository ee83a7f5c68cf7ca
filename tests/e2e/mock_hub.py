"""A Hugging Face hub on loopback, with a second server for its large files."""

import hashlib
import json
import re
import ssl
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit


def is_large(name):
    return name.endswith((".onnx", "data", ".safetensors", ".bin"))


def checksum(name, data):
    if is_large(name):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def files_of(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pb")
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


@dataclass
class Seen:
    server: str
    method: str
    path: str
    headers: dict


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        hub, headers = self.server.hub, {k.lower(): v for k, v in self.headers.items()}
        self.route = urlsplit(self.path).path
        hub.seen.append(Seen(self.server.role, self.command, self.route, headers))
        for pattern, method, answer in hub.faults:
            if self.command == method and re.search(pattern, self.route):
                return answer(self)
        return self.as_usual()

    do_HEAD = do_GET

    def as_usual(self):
        self.server.hub.answer(self)

    def reply(self, status, headers=(), body=b"", sent=None):
        """With `sent`, only so many bytes of the body go out, and the connection then ends."""
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])
        self.close_connection |= sent is not None

    def send_file(self, data, headers=(), sent=None):
        if asked := re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", "")):
            start = int(asked[1])
            span = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}
            return self.reply(206, dict(headers) | span, data[start:], sent)
        return self.reply(200, headers, data, sent)


class Server(ThreadingHTTPServer):
    def __init__(self, hub, role, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.hub, self.role = hub, role
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, address):
        """Clients hang up on purpose here."""


class MockHub:
    def __init__(self):
        self.commits, self.refs, self.blobs = {}, {}, {}
        self.seen, self.faults, self.tokens = [], [], {}
        self.closing = threading.Event()
        self.servers = []
        self.url, self.store = self.serve("hub"), self.serve("store")

    def serve(self, role, certificate=None):
        self.servers.append(Server(self, role, certificate))
        return self.servers[-1].url

    def close(self):
        self.closing.set()
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def publish(self, repository, files, branch="main"):
        commit = hashlib.sha1(f"commit {len(self.commits)}".encode()).hexdigest()
        self.commits[repository, commit] = dict(files)
        self.refs[repository, branch] = commit
        self.blobs |= {checksum(name, data): data for name, data in files.items()}
        return commit

    def on(self, method, pattern, answer):
        self.faults.append((pattern, method, answer))

    def downloaded(self):
        """Each file whose bytes were asked for, as REPOSITORY:FILE."""
        asked = (each.path for each in self.seen if each.method == "GET")
        found = (re.fullmatch(r"/(?!api/)(.+?)/resolve/\w+/(.+)", path) for path in asked)
        return sorted(f"{match[1]}:{unquote(match[2])}" for match in found if match)

    def answer(self, request):
        if match := re.fullmatch(r"/blob/(\w+)", request.route):
            return request.send_file(self.blobs[match[1]], {"ETag": '"the store\'s own"'})
        match = re.fullmatch(
            r"/api/models/(?P<repo>.+)/revision/(?P<rev>[^/]+)", request.route
        ) or re.fullmatch(
            r"(?P<direct>/api/cached)?/(?P<repo>.+?)/resolve/(?P<rev>[^/]+)/(?P<file>.+)",
            request.route,
        )
        repository, revision = match["repo"], unquote(match["rev"])
        token = self.tokens.get(repository)
        is_hidden = token and request.headers["Authorization"] != f"Bearer {token}"
        if is_hidden or all(name != repository for name, _ in self.commits):
            return request.reply(401, {"X-Error-Code": "RepoNotFound"})
        commit = self.refs.get((repository, revision), revision)
        if (files := self.commits.get((repository, commit))) is None:
            return request.reply(404, {"X-Error-Code": "RevisionNotFound"})
        if "file" not in match.groupdict():
            siblings = [{"rfilename": name} for name in files]
            listing = {"id": repository, "sha": commit, "siblings": siblings}
            return request.reply(200, body=json.dumps(listing).encode())
        name, headers = unquote(match["file"]), {"X-Repo-Commit": commit}
        if name not in files:
            return request.reply(404, headers | {"X-Error-Code": "EntryNotFound"})
        etag = checksum(name, files[name])
        if is_large(name):
            headers |= {"X-Linked-Etag": f'"{etag}"', "X-Linked-Size": len(files[name])}
            return request.reply(302, headers | {"Location": f"{self.store}/blob/{etag}?sig=s3"})
        if not match["direct"]:
            location = f"/api/cached/{repository}/resolve/{commit}/{quote(name)}"
            return request.reply(307, headers | {"Location": location}, b"Redirecting")
        return request.send_file(files[name], headers | {"ETag": f'W/"{etag}"'})
