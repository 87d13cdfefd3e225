import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append(self.path)
        url = urlsplit(self.path)
        target = parse_qs(url.query).get("to")
        self.send_response(307 if target else 404 if url.path == "/missing" else 200)
        if target:
            self.send_header("Location", target[0])
        self.end_headers()
        self.wfile.write(b"x" * 10_000_001 if url.path == "/huge" else b"hello")

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


def serve(address):
    with ThreadingHTTPServer((address, 0), Pages) as server:
        server.visits, server.url = [], f"http://{address}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def inside():
    yield from serve("127.0.0.1")


@pytest.fixture
def outside():
    yield from serve("127.0.0.2")


@pytest.fixture
def box(tmp_path):
    """A sandbox folder with one file, beside a file and a folder that are outside it."""
    for name, text in {"box/note.txt": "inside", "private.txt": "outside", "box2/note.txt": "outside"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "box/link.txt").symlink_to(tmp_path / "private.txt")
    (tmp_path / "box/folder").symlink_to(tmp_path / "box2")
    (tmp_path / "box/dangling").symlink_to(tmp_path / "new.txt")
    (tmp_path / "box/loop").symlink_to(tmp_path / "box/loop")
    return tmp_path / "box"
