"""MLflow's entry points. It loads them in any project, even one that hides our other packages."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from corefgrid.shadowing import refuse_shadowing

# A server never sees what follows `#`, so it cannot redirect. MLflow keeps its switch between
# "GenAI" and "Model training" in the browser.
_SCRIPT = """<script>
if (!location.hash) history.replaceState(null, "", %s);
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
</script>"""


def create_app() -> Any:
    """For `mlflow server --app-name corefgrid`: MLflow's UI, opening on the runs."""
    from flask import request
    from mlflow.server import app
    from mlflow.server.fastapi_app import app as server

    start = os.environ.get("COREFGRID_UI_START", "")  # the runs' address, from its `#`
    page = Path(str(app.static_folder), "index.html").read_text()
    page = page.replace("</head>", _SCRIPT % json.dumps(start) + "</head>")
    app.before_request(lambda: page if request.path == "/" else None)
    return server


def open_store(store_uri: str, artifact_uri: str | None) -> Any:
    """MLflow's own SQLite store, with the paths corrected if it is in a moved output folder."""
    from mlflow.tracking._tracking_service.utils import _get_sqlalchemy_store

    with suppress(ImportError):
        refuse_shadowing()
        from datamodules.errors import InputError
        from jobs.tracking.local_store import relocate

        with suppress(InputError):  # MLflow has its own message for a damaged file
            relocate(store_uri)
    return _get_sqlalchemy_store(store_uri, artifact_uri)
