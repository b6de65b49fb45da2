# shellcheck shell=bash
# Read by a node's ~/.bashrc, since `ray submit` runs plain `python` in a new shell.
export PATH=$HOME/.corefgrid/venv/bin:$PATH
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
export RAY_USAGE_STATS_REPORT_URL=off  # or the head reports, once, that it will not report
export MLFLOW_DISABLE_TELEMETRY=true HF_HUB_DISABLE_TELEMETRY=1
if [ -f ~/.corefgrid/settings.sh ]; then  # the cluster file writes it
    # shellcheck source=/dev/null
    . ~/.corefgrid/settings.sh
fi
