import os

import pytest

from tests.commands import printed, sweep


@pytest.fixture(scope="session")
def swept(tiny_encoder, tmp_path_factory):
    """A sweep in a process of its own: its folder, its JSON and its messages.

    Two of its four trials cannot run. Every path is relative to the user's folder.
    """
    from tests.tiny import flags, write_corpus

    folder = tmp_path_factory.mktemp("sweep")
    write_corpus(folder / "my corpus")
    (folder / "encoder").symlink_to(tiny_encoder)
    (folder / "home").mkdir()
    grid = ["--grid", "task_lr=1e-6,1e-2", "--grid", "max_segment_length=16,600"]
    changes = flags("encoder", epochs=6, task_lr=None, max_segment_length=None)
    arguments = ["--table2", "--corpus", "my corpus", "--out", "out", "--json", *grid, *changes]
    environment = os.environ | {"HOME": str(folder / "home")}
    done = sweep("spanbert_kbp", *arguments, status=1, cwd=folder, env=environment)
    return folder, printed(done), done.stderr
