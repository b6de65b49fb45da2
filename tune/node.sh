#!/usr/bin/env bash
# What tune/cluster.yaml and tune/aws.yaml run on each node, as ~/.corefgrid/tune/node.sh.
#
#   install               put the package in ~/.corefgrid/venv, and that on new shells' PATH;
#                         torch comes from the index at $TORCH_INDEX, if that is set
#   run ray start FLAGS   start Ray, in place of the one that this script last started here
#   stop                  end that Ray, and no other
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
state=$root/ray-$(uname -n)  # by host, as nodes may share a home

install() {
    cd "$root"
    if [ ! -x venv/bin/python ]; then
        local python=${PYTHON:-python3}
        if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
            echo "error: $python is not Python 3.11 or later; set PYTHON in the cluster file" >&2
            exit 2
        fi
        "$python" -m venv venv || { rm -rf venv; exit 2; }
    fi
    if [ -n "${TORCH_INDEX:-}" ]; then
        venv/bin/python -m pip install --quiet --constraint constraints.txt --upgrade \
            --index-url "$TORCH_INDEX" torch
    fi
    # Not editable: a folder named `jobs` beside the submitted script would hide that kind.
    venv/bin/python -m pip install --quiet --constraint constraints.txt '.[cluster]'
    rm -rf build corefgrid.egg-info
    venv/bin/corefgrid install-spacy-model

    local hook=". ${root@Q}/tune/environment.sh"
    grep -qsxF "$hook" ~/.bashrc || printf '\n%s\n' "$hook" >>~/.bashrc
}

# Ray's first process holds the lock for as long as it lives, so a stale id is never signalled.
stop() {
    exec 9>"$state.lock"
    flock --nonblock 9 && return
    kill "$(cat "$state.pid")"
    flock --wait 120 9 || { echo "error: Ray is still running; see $state.log" >&2; exit 1; }
}

run() {
    stop
    unset OMP_NUM_THREADS  # the launcher's 1 would hold every worker to one core
    ulimit -n "$(ulimit -Hn)" || true
    : >"$state.log"
    # With --block, that process stays, and takes the node's others with it when it ends.
    setsid "$@" --block --disable-usage-stats </dev/null >>"$state.log" 2>&1 &
    echo $! >"$state.pid"
    until grep -q 'Ray runtime started' "$state.log"; do
        if ! kill -0 $! 2>/dev/null; then
            grep -q 'AF_UNIX path length' "$state.log" || { cat "$state.log" >&2; exit 1; }
            echo "error: ${RAY_TMPDIR:+RAY_}TMPDIR is too long a path for Ray's sockets:" \
                "set RAY_TMPDIR to a short one, like /tmp" >&2
            exit 2
        fi
        sleep 1
    done
    echo "Ray is running on $(uname -n); its log is $state.log"
}

# shellcheck source=/dev/null
. "$root/tune/environment.sh"
case ${1:-} in
    install) install ;;
    run) run "${@:2}" ;;
    stop) stop ;;
    *) echo "usage: node.sh install | run ray start FLAGS | stop" >&2; exit 2 ;;
esac
