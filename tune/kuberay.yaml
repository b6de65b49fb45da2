# Kubernetes with the KubeRay operator (1.7). Build tune/Dockerfile, and fill in the image and the
# settings. Then `kubectl apply -f tune/kuberay.yaml`, and submit jobs as docs/guides/launch.md shows.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: corefgrid
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token}  # the operator puts a token in the Secret `corefgrid`
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 600}
  headGroupSpec:
    rayStartParams:
      dashboard-host: 127.0.0.1  # `kubectl port-forward` reaches it; KubeRay's default is 0.0.0.0
      disable-usage-stats: "true"
    template:
      spec:
        containers:
          - name: head
            image: &image registry.example.org/corefgrid:latest
            env: &settings
              - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              # Or the head reports, once, that it will not report.
              - {name: RAY_USAGE_STATS_REPORT_URL, value: "off"}
              - {name: MLFLOW_DISABLE_TELEMETRY, value: "true"}
              - {name: HF_HUB_DISABLE_TELEMETRY, value: "1"}
              # The server must allow this name: see docs/guides/clusters.md.
              - {name: MLFLOW_TRACKING_URI, value: "http://mlflow.example.org:5000"}
              # Remove it if S3 is reached through the node's EC2 role.
              - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
            # AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL, where there is no role.
            envFrom: &credentials
              - secretRef: {name: corefgrid-storage, optional: true}
            resources:
              limits: {cpu: "8", memory: 32Gi}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          tolerations: &gpu-nodes
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: worker
              image: *image
              env: *settings
              envFrom: *credentials
              resources:
                limits: {cpu: "4", memory: 32Gi, nvidia.com/gpu: "1"}
    - groupName: four-gpus  # a trial with --workers 2 to 4 runs in one such pod
      replicas: 0
      minReplicas: 0
      maxReplicas: 1
      rayStartParams: {}
      template:
        spec:
          tolerations: *gpu-nodes
          containers:
            - name: worker
              image: *image
              env: *settings
              envFrom: *credentials
              resources:
                limits: {cpu: "16", memory: 128Gi, nvidia.com/gpu: "4"}
