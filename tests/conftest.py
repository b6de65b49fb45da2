import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("COREFGRID_DATA") or ROOT.parent / "shared" / "data")


@pytest.fixture(scope="session")
def public_data():
    """Gives a public corpus's folder, or skips the test where it is absent."""

    def find(name):
        if not (DATA / name).is_dir():
            pytest.skip(f"the {name} corpus is not under $COREFGRID_DATA")
        return DATA / name

    return find
