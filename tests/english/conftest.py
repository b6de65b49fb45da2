import pytest

from tests.commands import call
from tests.english.samples import MIX_SETTINGS, write_mix
from tests.tiny import flags


@pytest.fixture(scope="session")
def mix(tmp_path_factory):
    return write_mix(tmp_path_factory.mktemp("mix"))


@pytest.fixture(scope="session")
def of_mix(mix, tiny_encoder, tmp_path_factory):
    """A model of `fast-english`'s kind that has learned the mix by heart."""
    out = tmp_path_factory.mktemp("of-mix")
    call(
        "train", "fast-english", "--corpus", mix, "--out", out, *flags(tiny_encoder, **MIX_SETTINGS)
    )
    return out / "model"
