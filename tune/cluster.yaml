# Your own Linux machines, over ssh. Fill in `provider` and `auth`; then, in the checkout's root:
#
#   ray up tune/cluster.yaml --disable-usage-stats
#   ray submit tune/cluster.yaml tune/spanbert_kbp.py
#
# See docs/guides/launch.md, above all before you use `ray down` on a machine that others use.
cluster_name: corefgrid

provider:
  type: local
  head_ip: HEAD_ADDRESS
  worker_ips: []  # with any, a sweep needs --storage and MLFLOW_TRACKING_URI

auth:
  ssh_user: YOUR_USER
  ssh_private_key: ~/.ssh/corefgrid  # copied to the head, so make one for this cluster alone
auth_mode: token

# Named one by one: Ray reads every file under a mount to hash it, even those that rsync skips.
file_mounts:
  ~/.corefgrid/corefgrid: corefgrid
  ~/.corefgrid/datamodules: datamodules
  ~/.corefgrid/lightning_modules: lightning_modules
  ~/.corefgrid/jobs: jobs
  ~/.corefgrid/tune: tune
  ~/.corefgrid/setup.cfg: setup.cfg
  ~/.corefgrid/pyproject.toml: pyproject.toml
  ~/.corefgrid/constraints.txt: constraints.txt
  ~/.corefgrid/README.md: README.md
  ~/.corefgrid/LICENSE: LICENSE
rsync_exclude: [__pycache__, .venv, .git, runs]

setup_commands:
  # Every node's environment. Ray copies and logs this file's text, so keep secrets out of it.
  - |
    cat > ~/.corefgrid/settings.sh <<'END'
    export AWS_EC2_METADATA_DISABLED=true  # remove it if S3 is reached through an EC2 role
    # export PYTHON=python3.11
    # export COREFGRID_DATA=/data/corpora
    # export MLFLOW_TRACKING_URI=http://mlflow.example.org:5000  # see docs/guides/clusters.md
    # export AWS_ENDPOINT_URL=https://s3.example.org
    END
  - bash ~/.corefgrid/tune/node.sh install

# Both are needed: Ray's defaults begin by ending every Ray process on the machine.
head_start_ray_commands:
  # Ray 2.61's default autoscaler, v2, never starts a worker of the local provider.
  - >-
    RAY_enable_autoscaler_v2=0
    bash ~/.corefgrid/tune/node.sh run ray start --head --port=6379 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - bash ~/.corefgrid/tune/node.sh run ray start --address=$RAY_HEAD_IP:6379
