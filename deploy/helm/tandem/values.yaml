# docs/deployment.md says how to make the image and the Secrets.

image:
  repository: tandem
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

tls:
  # Has tls.crt, tls.key and ca.crt, as cert-manager writes them. Workers are given ca.crt alone.
  secretName: tandem-tls
  # If set, every caller needs a certificate from that authority, and this Secret has the workers'.
  clientSecretName: ""

tokens:
  # Has a key for each role below, with a secret of 24 characters or more. Workers are given theirs
  # alone.
  secretName: tandem-tokens
  roles: [admin, worker, reader]

coordinator:
  leaseSeconds: 30
  # Default: the server's own.
  keepLogsDays: null
  keepArtifactsDays: null
  storage:
    size: 20Gi
    # Must be a block device: SQLite is not safe on a network file system.
    className: ""
  service:
    type: ClusterIP
    port: 7070
    annotations: {}
  # The names, each NAME or NAME:PORT, by which browsers reach the dashboard, such as an Ingress's.
  httpNames: []
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}
  extraArgs: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Refuses connections to workers, on which submitted code runs.
networkPolicy: true

# For pools that scale by KEDA.
prometheus:
  address: http://prometheus-operated.monitoring.svc:9090

# What a pool does not say for itself.
poolDefaults:
  enabled: true
  # cpu, cuda, rocm or xpu.
  device: cpu
  # Such as h100, if that is what nodeSelector chooses: jobs that ask for it then count too.
  model: ""
  # What the vendor's device plug-in calls one device.
  resource: ""
  # fixed: `replicas` workers.
  # hpa:   from `replicas` to `maxReplicas`. A worker that is scaled away finishes its job first.
  # keda:  from none to `maxReplicas`, as Jobs that end when idle, so that none is ever scaled away.
  scaling: fixed
  replicas: 1
  maxReplicas: 8
  # Queued and running jobs for each worker.
  jobsPerWorker: 1
  # Whether jobs that name no device count.
  scaleOnAnyDevice: false
  idleSeconds: 120
  # How long a worker that is told to stop may go on with its job, before it hands the job back.
  graceSeconds: 1800
  # Both are request and limit, so that the static CPU manager gives a worker cores of its own.
  cpu: 8
  memory: 64Gi
  sharedMemory: 2Gi
  # Any of repository, tag and pullPolicy.
  image: {}
  # Environments that batches can name, as NAME: PATH.
  pythons: {}
  extraArgs: []
  env: []
  volumes: []
  volumeMounts: []
  # Such as the node's groups video and render, which own AMD's and Intel's device files.
  supplementalGroups: []
  runtimeClassName: ""
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

pools:
  cpu:
    scaleOnAnyDevice: true
    cpu: 4
    memory: 16Gi
  nvidia:
    enabled: false
    device: cuda
    model: h100
    resource: nvidia.com/gpu
  amd:
    enabled: false
    device: rocm
    model: mi300
    resource: amd.com/gpu
  intel:
    enabled: false
    device: xpu
    model: pvc
    resource: gpu.intel.com/i915
