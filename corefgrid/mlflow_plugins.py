"""The app that `corefgrid ui` serves, which MLflow finds by its entry point."""

import json
import os
from pathlib import Path
from typing import Any

# A server never sees what follows `#`, so it cannot redirect. MLflow keeps its switch between
# "GenAI" and "Model training" in the browser.
_SCRIPT = """<script>
if (!location.hash) history.replaceState(null, "", %s);
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
</script>"""


def create_app() -> Any:
    """Return MLflow's UI, made to open on the runs."""
    from flask import request
    from mlflow.server import app
    from mlflow.server.fastapi_app import app as server

    start = os.environ.get("COREFGRID_UI_START", "")  # the runs' address, from its `#`
    page = Path(str(app.static_folder), "index.html").read_text()
    page = page.replace("</head>", _SCRIPT % json.dumps(start) + "</head>")
    app.before_request(lambda: page if request.path == "/" else None)
    return server
