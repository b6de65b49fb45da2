"""Loading an encoder while a Hub on loopback is down, or limits requests."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from datamodules.errors import InputError
from lightning_modules.encoders import hub
from lightning_modules.encoders.loading import load_tokenizer, loading
from lightning_modules.encoders.transformer import TransformerEncoder
from tests.hub import FIRST, NAME, publish  # noqa: F401


@pytest.fixture
def served(publish, monkeypatch):  # noqa: F811
    """A Hub that answers every request with `status`, or with none at 0."""
    state = SimpleNamespace(status=0, requests=[])

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.requests.append(self.path)
            if state.status:
                self.send_error(state.status)

        do_GET = do_HEAD

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        hub._hub_responds.cache_clear()
        yield state
        server.shutdown()
    hub._hub_responds.cache_clear()


@pytest.mark.parametrize("commit_is_known", [False, True])
@pytest.mark.parametrize("status", [0, 429, 503, "offline"])
def test_a_failed_download_says_so(status, commit_is_known, served, monkeypatch):
    served.status = status
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", status == "offline")
    hub.COMMITS.update({NAME: FIRST} if commit_is_known else {})
    for _ in range(2):
        with pytest.raises(InputError, match="could not be fetched") as caught:
            TransformerEncoder.pretrained(NAME)
        assert isinstance(caught.value.__cause__, ConnectionError)
    assert len(served.requests) == (0 if status == "offline" else 2)  # the second try asks again


def test_so_does_one_that_breaks_off(served):
    from huggingface_hub import get_session

    with pytest.raises(InputError, match="could not be fetched") as caught, loading(NAME):
        get_session().get(constants.ENDPOINT)
    assert isinstance(caught.value.__cause__, OSError)


def test_a_model_that_the_hub_lacks_is_no_outage(served):
    served.status = 404
    with pytest.raises(InputError, match="must be a Hugging Face model's name") as caught:
        TransformerEncoder.pretrained(NAME)
    assert not isinstance(caught.value.__cause__, ConnectionError)


def test_a_cached_model_loads_past_a_hub_that_limits_requests(served, publish, tiny_encoder):  # noqa: F811
    served.status = 429
    publish(tiny_encoder, FIRST)
    assert TransformerEncoder.pretrained(NAME).size == 32
    assert len(served.requests) == 1


def test_a_known_commit_that_is_all_cached_needs_no_hub(served, publish, tiny_encoder, tmp_path):  # noqa: F811
    load_tokenizer(str(tiny_encoder)).save_pretrained(tmp_path / "tokenizer")
    publish(tiny_encoder, FIRST)
    publish(tmp_path / "tokenizer", FIRST)
    hub.COMMITS[NAME] = FIRST
    assert TransformerEncoder.pretrained(NAME).size == 32
    assert served.requests == []
