#!/usr/bin/env bash
# Runs one sweep on a Ray cluster that lasts as long as the job. In the root of a checkout that
# every node sees, with the package installed in .venv:
#
#   sbatch tune/slurm.sh tune/spanbert_kbp.py --storage /shared/sweeps
#
#SBATCH --job-name=corefgrid
#SBATCH --nodes=2
#SBATCH --gpus-per-node=4
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=48:00:00
#SBATCH --no-kill
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

fail() {
    echo "error: $1" >&2
    exit 2
}

[[ ${SLURM_JOB_ID:-} && $# -gt 0 ]] || fail "usage: sbatch tune/slurm.sh SCRIPT [FLAGS]"
venv=${COREFGRID_VENV:-$PWD/.venv}
[ -x "$venv/bin/ray" ] || fail "Ray is not in $venv; install the package, or set COREFGRID_VENV"

export PATH=$venv/bin:$PATH
export RAY_USAGE_STATS_ENABLED=0 MLFLOW_DISABLE_TELEMETRY=true HF_HUB_DISABLE_TELEMETRY=1
export RAY_USAGE_STATS_REPORT_URL=off  # or the head reports, once, that it will not report
export AWS_EC2_METADATA_DISABLED=${AWS_EC2_METADATA_DISABLED:-true}
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN
head_ip=${COREFGRID_HEAD_IP:-$(python -c 'import ray; print(ray.util.get_node_ip_address())')}
address=$head_ip:6379

# The head probes the clouds' metadata addresses unless its home holds this file. So it gets a
# home of its own, with the user's caches and credentials left where they are.
scratch=$(mktemp -d)
touch "$scratch/ray_bootstrap_config.yaml"
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}
ln -s ~/.aws ~/.config ~/.netrc "$scratch"

started=()
trap 'kill "${started[@]}" 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT

HOME=$scratch ray start --block --head --node-ip-address="$head_ip" --port=6379 \
    --dashboard-host=127.0.0.1 --disable-usage-stats >"$scratch/log" 2>&1 &
started+=($!)
until grep -qs 'Ray runtime started' "$scratch/log"; do
    if ! kill -0 $! 2>/dev/null; then
        ! grep -q 'AF_UNIX path length' "$scratch/log" ||
            fail "${RAY_TMPDIR:+RAY_}TMPDIR is too long a path for Ray's sockets: set RAY_TMPDIR to a short one, like /tmp"
        fail "Ray did not start: $(cat "$scratch/log")"
    fi
    sleep 1
done

# A step for each node, so that losing one ends no other.
for node in $(scontrol show hostnames "$SLURM_JOB_NODELIST"); do
    [ "$node" != "$SLURMD_NODENAME" ] || continue
    srun --nodes=1 --ntasks=1 --nodelist="$node" --cpu-bind=none \
        ray start --block --address="$address" >/dev/null &
    started+=($!)
done

# A sweep sizes itself by the nodes that are there when it starts.
export RAY_ADDRESS=$address
python - "$SLURM_JOB_NUM_NODES" <<'END'
import sys, time, ray

ray.init(logging_level="ERROR")
deadline = time.monotonic() + 600
while (joined := sum(node["Alive"] for node in ray.nodes())) < int(sys.argv[1]):
    if time.monotonic() > deadline:
        sys.exit(f"error: only {joined} of {sys.argv[1]} nodes joined Ray in 10 minutes")
    time.sleep(1)
END

python "$@"
