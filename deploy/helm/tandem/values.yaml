# docs/deployment.md says how to make the image and the Secrets.

image:
  repository: tandem
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

tls:
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager writes them. Workers get only ca.crt.
  secretName: tandem-tls
  # A Secret with the workers' client certificate. If set, every caller needs one signed by ca.crt.
  clientSecretName: ""

tokens:
  # A Secret with a key for each role below, whose value is a token of at least 24 characters.
  # Workers get only the worker token.
  secretName: tandem-tokens
  roles: [admin, worker, reader]

coordinator:
  leaseSeconds: 30
  # A number of days, or "forever". null keeps the limit that the database has stored.
  keepLogsDays: null
  keepArtifactsDays: null
  keepSamplesDays: null
  keepFilesDays: null
  storage:
    size: 20Gi
    # The class must give a block device: SQLite is not safe on a network file system.
    className: ""
  service:
    type: ClusterIP
    port: 7070
    annotations: {}
  # The host names (NAME or NAME:PORT) that browsers use for the dashboard, such as an Ingress's.
  httpNames: []
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}
  # Variables, such as https_proxy for webhooks.
  env: []
  extraArgs: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Whether to block incoming connections to workers, which run submitted code.
networkPolicy: true

# The Prometheus server that KEDA queries, for pools with `scaling: keda`.
prometheus:
  address: http://prometheus-operated.monitoring.svc:9090

# The defaults for every entry of `pools`.
poolDefaults:
  enabled: true
  # cpu, cuda, rocm or xpu.
  device: cpu
  # The GPU model that nodeSelector chooses, such as h100. Jobs that ask for it scale the pool too.
  model: ""
  # The resource name of the vendor's device plug-in, such as nvidia.com/gpu.
  resource: ""
  # fixed: `replicas` workers.
  # hpa:   from `replicas` to `maxReplicas`. A worker that is scaled away finishes its job first.
  # keda:  from 0 to `maxReplicas`. Workers are Jobs that end when idle, so none is interrupted.
  scaling: fixed
  replicas: 1
  maxReplicas: 8
  # The number of queued and running jobs for each worker that scaling aims at.
  jobsPerWorker: 1
  # Whether jobs that name no device scale this pool.
  scaleOnAnyDevice: false
  # How long workers are idle before the pool shrinks.
  idleSeconds: 120
  # How long a stopping worker may continue its job before it gives the job back.
  graceSeconds: 1800
  # Each is both request and limit, so that the static CPU manager gives a worker its own cores.
  cpu: 8
  memory: 64Gi
  sharedMemory: 2Gi
  # Overrides for the top-level image: any of repository, tag and pullPolicy.
  image: {}
  # Environments that batches can name, as NAME: PATH.
  pythons: {}
  extraArgs: []
  env: []
  volumes: []
  volumeMounts: []
  # The node's groups that own AMD's and Intel's device files, such as the ids of video and render.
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
