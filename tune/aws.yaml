# AWS: an on-demand head, and spot GPU workers that come and go with the trials. Create the two
# instance profiles (docs/guides/launch.md) and fill in the image and settings; then, in the
# checkout's root:
#
#   ray up tune/aws.yaml --disable-usage-stats
#   ray submit tune/aws.yaml tune/spanbert_kbp.py --tmux -- --storage s3://BUCKET/sweeps
cluster_name: corefgrid
max_workers: 5
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-west-2
  availability_zone: us-west-2a,us-west-2b,us-west-2c
  cache_stopped_nodes: false  # a one-time spot instance cannot be stopped

auth:
  ssh_user: ubuntu
auth_mode: token

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 8}
    node_config:
      InstanceType: m6i.2xlarge
      IamInstanceProfile: {Name: corefgrid-head}
      ImageId: &image IMAGE_ID  # Ubuntu 24.04 with NVIDIA's driver; see docs/guides/launch.md
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          # In MiB/s. At the default of 125, GPUs would wait for their checkpoints.
          Ebs: {VolumeSize: 200, VolumeType: gp3, Throughput: 600, Encrypted: true}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1}  # a sweep reads the cluster's limit from these
    node_config:
      InstanceType: g6e.2xlarge  # one L40S, 48 GB
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: corefgrid-worker}
      ImageId: *image
      BlockDeviceMappings: *disk
  four-gpus:  # a trial with --workers 2 to 4 runs on one such node
    min_workers: 0
    max_workers: 1
    resources: {CPU: 48, GPU: 4}
    node_config:
      InstanceType: g6e.12xlarge  # four L40S
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: corefgrid-worker}
      ImageId: *image
      BlockDeviceMappings: *disk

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
  # Every node's environment. S3 needs no keys here: the instance profiles give access.
  - |
    cat > ~/.corefgrid/settings.sh <<'END'
    export AWS_DEFAULT_REGION=us-west-2
    # export COREFGRID_DATA=/home/ubuntu/corpora
    # export MLFLOW_TRACKING_URI=http://mlflow.example.org:5000  # see docs/guides/clusters.md
    END
  - cloud-init status --wait >/dev/null || true  # it holds apt's lock on a first boot
  - sudo apt-get update -qq && sudo apt-get -o DPkg::Lock::Timeout=600 install -y -qq python3-venv tmux
  - bash ~/.corefgrid/tune/node.sh install
head_setup_commands: []  # Ray's default installs outside the constraints

head_start_ray_commands:
  - >-
    bash ~/.corefgrid/tune/node.sh run ray start --head --port=6379 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - bash ~/.corefgrid/tune/node.sh run ray start --address=$RAY_HEAD_IP:6379
