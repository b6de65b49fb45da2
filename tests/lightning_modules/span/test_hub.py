"""A user's script against a Hub on loopback, whose model has only .bin weights."""

import hashlib
import io
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest
import torch
from safetensors.torch import load_file

from tests.commands import ROOT, printed, run

FIRST, SECOND = "1" * 40, "2" * 40
SCRIPT = """
import json, os
from urllib.request import urlopen
import huggingface_hub.constants
from lightning_modules.encoders import hub, loading
from lightning_modules.encoders.frozen_source import EncoderSource
from lightning_modules.encoders.transformer import TransformerEncoder

def after(event, new_process=False):
    urlopen(f"{os.environ['HF_ENDPOINT']}/{event}").close()
    if new_process:
        hub.COMMITS.clear(), hub._hub_responds.cache_clear(), loading._tokenizer.cache_clear()
    models = TransformerEncoder.pretrained("a/b").model, EncoderSource.find("a/b").model()
    return [model.embeddings.LayerNorm.bias[0].item() for model in models]

seen = {"first": after("start"), "moved": after("move"), "later": after("move", True)}
hub._ANSWER_SECONDS = 0.2
print(json.dumps(seen | {"silent": after("silence", True)}))
"""


@pytest.fixture(scope="module")
def visit(tiny_encoder, tmp_path_factory):
    """The number of the commit whose weights each load gave, and the requests that were made."""
    commits, requests, state, over = {}, [], {"main": FIRST}, Event()
    for number, commit in enumerate((FIRST, SECOND), start=1):
        weights, file = load_file(tiny_encoder / "model.safetensors"), io.BytesIO()
        torch.save(weights | {"embeddings.LayerNorm.bias": torch.full([32], float(number))}, file)
        texts = {name: (tiny_encoder / name).read_bytes() for name in ("config.json", "vocab.txt")}
        commits[commit] = texts | {"pytorch_model.bin": file.getvalue()}

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["User-Agent"], "silent" in state))
            if "silent" in state:
                over.wait(5)
                return
            state.update({"/move": {"main": SECOND}, "/silence": {"silent": 1}}.get(self.path, {}))
            commit = next((commit for commit in commits if commit in self.path), state["main"])
            files, name = commits[commit], self.path.partition("?")[0].rpartition("/")[2]
            if "/resolve/" in self.path or "templates" in self.path:
                body = files.get(name)
            elif "/tree/" in self.path:
                entries = [{"type": "file", "path": f, "size": 1, "oid": "0"} for f in files]
                body = json.dumps(entries).encode()
            else:
                body = json.dumps({"id": "a/b", "sha": commit}).encode()
            self.send_response(200 if body else 404)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("Content-Length", len(body or b""))
            if body:
                self.send_header("ETag", hashlib.sha1(body).hexdigest())
            else:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            if body and self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        own = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path_factory.mktemp("hf")),
        }
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "DISABLE_"))}
        # The converter's address is fixed, so only its start is watched.
        watch = "import transformers.modeling_utils as m, os; m.auto_conversion = lambda *_, **__: os._exit(3)\n"  # noqa: E501
        try:
            done = run("-c", watch + SCRIPT, env=inherited | own, cwd=ROOT)
        finally:
            over.set()
            server.shutdown()
    return printed(done), requests


def test_a_process_keeps_to_one_commit_and_the_next_takes_the_latest(visit):
    seen, _ = visit
    assert (seen["first"], seen["moved"], seen["later"]) == ([1, 1], [1, 1], [2, 2])


def test_a_silent_hub_is_asked_once_and_the_cached_commit_is_loaded(visit):
    seen, requests = visit
    assert seen["silent"] == [2, 2]
    assert [path for path, _, silent in requests if silent] == ["/a/b/resolve/main/config.json"]


def test_nothing_is_reported_to_the_hub_though_its_library_was_imported_first(visit):
    _, requests = visit
    assert {path for path, _, _ in requests if "a/b" not in path} == {"/start", "/move", "/silence"}
    agents = {agent for _, agent, _ in requests if "torch" in agent}
    assert {agent.rpartition("; ")[2] for agent in agents} == {"telemetry/off"}
