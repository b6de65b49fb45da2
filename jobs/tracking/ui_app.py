"""The entry point `mlflow server --app-name corefgrid`: MLflow's UI, opening on the runs."""

import json
import os
from pathlib import Path
from typing import Any

START = "COREFGRID_UI_START"
"""The variable that holds the runs' part of the address, from its `#`."""
# A server never sees what follows `#`, so it cannot redirect. MLflow keeps its switch between
# "GenAI" and "Model training" in the browser.
_SCRIPT = """<script>
if (!location.hash) history.replaceState(null, "", %s);
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
</script>"""


def create_app() -> Any:
    from flask import request
    from mlflow.server import app
    from mlflow.server.fastapi_app import app as server

    page = Path(str(app.static_folder), "index.html").read_text()
    page = page.replace("</head>", _SCRIPT % json.dumps(os.environ.get(START, "")) + "</head>")
    app.before_request(lambda: page if request.path == "/" else None)
    return server
