"""As much of GCS and S3 as pyarrow's clients use, on loopback, with one bucket.

As on the real GCS, a rewritten object's earlier generation is gone, a folder is only a prefix, and
a listing has 1,000 entries a page. The servers are threads, so a client that holds the GIL while
it waits, as pyarrow's `open_input_file` does on GCS, hangs.
"""

import json
import re
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from itertools import count
from threading import Thread
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

BUCKET = "bucket"
_generations = count(1)


class Object(NamedTuple):
    data: bytes
    generation: int
    created: str


class Store(ThreadingHTTPServer):
    """`before(request)` may wait, or return the status of a refusal."""

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.objects, self.uploads, self.asked = {}, {}, []
        self.before = lambda request: None

    def put(self, name, data=b""):
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        self.objects[name] = made = Object(data, next(_generations), now)
        return made

    def files(self):
        return {name for name in list(self.objects) if not name.endswith("/")}

    def listing(self, prefix, delimiter):
        """Return sorted names, each with its object, or with None if it is a prefix."""
        found = {}
        for name, entry in list(self.objects.items()):
            if name.startswith(prefix):
                first, slash, _ = name.removeprefix(prefix).partition("/")
                found |= {f"{prefix}{first}/": None} if delimiter and slash else {name: entry}
        return sorted(found.items())


@contextmanager
def serving(handler):
    with Store(handler) as store:
        Thread(target=store.serve_forever, args=[0.01], daemon=True).start()
        yield store
        store.shutdown()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        address = urlsplit(self.path)
        self.route, self.query = unquote(address.path), dict(parse_qsl(address.query, True))
        if self.headers["Transfer-Encoding"] == "chunked":
            body = _unchunked(self.rfile)
        else:
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.asked.append(f"{self.command} {self.path}")
        refusal = self.server.before(self)
        status, data, headers = self.error(refusal) if refusal else self.answer(body)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (
                {"Content-Length": len(data), "Connection": "close"} | headers
            ).items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = respond

    def content(self, data, headers):
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")):
            return 200, data, headers
        first, last = int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)
        span = {"Content-Range": f"bytes {first}-{last}/{len(data)}"}
        return 206, data[first : last + 1], headers | span

    def log_message(self, *_):
        pass


def _unchunked(file):
    chunks = []
    while size := int(file.readline().partition(b";")[0], 16):
        chunks.append(file.read(size))
        file.readline()
    while file.readline().strip():  # trailers
        pass
    return b"".join(chunks)


class Gcs(Handler):
    def error(self, status):
        return self.json({"error": {"code": status, "message": self.responses[status][0]}}, status)

    def json(self, value, status=200):
        return status, json.dumps(value).encode(), {"Content-Type": "application/json"}

    def metadata(self, name, entry):
        numbers = {"size": str(len(entry.data)), "generation": str(entry.generation)}
        return {"bucket": BUCKET, "name": name, "timeCreated": entry.created, **numbers}

    def answer(self, body):
        store, query = self.server, self.query
        bucket, name = re.search(r"/b/([^/]+)(?:/o/?(.*))?", self.route).groups()
        if bucket != BUCKET:
            return self.error(404)
        if self.route.startswith("/upload/"):
            return self.upload(body)
        if name is None:
            return self.json({"name": BUCKET})
        if not name:
            return self.page()
        entry = store.objects.get(name)
        if not entry or int(query.get("generation", entry.generation)) != entry.generation:
            return self.error(404)
        if self.command == "DELETE":
            store.objects.pop(name, None)
            return 204, b"", {}
        if query.get("alt") == "media":
            return self.content(entry.data, {"x-goog-generation": entry.generation})
        return self.json(self.metadata(name, entry))

    def page(self):
        found = self.server.listing(self.query.get("prefix", ""), self.query.get("delimiter"))
        start = int(self.query.get("pageToken") or 0)
        shown = found[start : start + 1000]
        page = {
            "items": [self.metadata(name, entry) for name, entry in shown if entry],
            "prefixes": [name for name, entry in shown if not entry],
            "nextPageToken": str(start + 1000) if found[start + 1000 :] else "",
        }
        return self.json({key: value for key, value in page.items() if value})

    def upload(self, body):
        store = self.server
        if self.command == "POST":
            name = self.query.get("name") or json.loads(body)["name"]
            store.uploads[key := str(next(_generations))] = name, bytearray()
            return 200, b"", {"Location": f"{store.address}{self.route}?upload_id={key}"}
        name, data = store.uploads[self.query["upload_id"]]
        data += body
        if self.headers["Content-Range"].endswith("/*"):
            return 308, b"", {"Range": f"bytes=0-{len(data) - 1}"} if data else {}
        return self.json(self.metadata(name, store.put(name, bytes(data))))


class S3(Handler):
    def error(self, status):
        code = {403: "AccessDenied", 404: "NoSuchKey"}.get(status, "MissingContentMD5")
        return self.xml("Error", f"<Code>{code}</Code><Message>{code}</Message>", status)

    def xml(self, tag, inside="", status=200):
        return status, f"<{tag}>{inside}</{tag}>".encode(), {}

    def answer(self, body):
        store, query = self.server, self.query
        name = self.route.removeprefix(f"/{BUCKET}").removeprefix("/")
        if "aws-chunked" in (self.headers["Content-Encoding"] or ""):
            body = _unchunked(BytesIO(body))
        if "delete" in query:
            for key in re.findall(r"<Key>(.*?)</Key>", body.decode()):
                store.objects.pop(key, None)
            return self.xml("DeleteResult")
        if not name:
            return self.xml("ListBucketResult", self.entries())
        if "uploads" in query:
            store.uploads[name] = {}
            return self.xml("InitiateMultipartUploadResult", "<UploadId>1</UploadId>")
        if "partNumber" in query:
            store.uploads[name][int(query["partNumber"])] = body
            return 200, b"", {"ETag": '"part"'}
        if "uploadId" in query:
            store.put(name, b"".join(part for _, part in sorted(store.uploads.pop(name).items())))
            return self.xml("CompleteMultipartUploadResult", "<ETag>whole</ETag>")
        if self.command == "PUT":
            store.put(name, body)
            return 200, b"", {}
        if self.command == "DELETE":
            store.objects.pop(name, None)
            return 204, b"", {}
        entry = store.objects.get(name)
        return self.content(entry.data, {}) if entry else self.error(404)

    def entries(self):
        found = self.server.listing(self.query.get("prefix", ""), self.query.get("delimiter"))
        return f"<KeyCount>{len(found)}</KeyCount>" + "".join(
            f"<Contents><Key>{name}</Key><Size>{len(entry.data)}</Size></Contents>"
            if entry
            else f"<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>"
            for name, entry in found
        )
