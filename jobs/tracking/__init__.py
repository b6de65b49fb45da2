"""MLflow: runs, the local store and the UI."""
