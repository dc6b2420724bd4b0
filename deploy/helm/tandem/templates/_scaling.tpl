{{/* The resources that scale a pool. Each template takes the same arguments as "tandem.workerPod". */}}

{{- define "tandem.poolMetadata" -}}
name: {{ include "tandem.name" .root }}-worker-{{ .name }}
labels: {{- include "tandem.labels" .root | nindent 2 }}
  {{- include "tandem.poolLabels" . | nindent 2 }}
{{- end -}}

{{- define "tandem.deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "tandem.poolMetadata" . | nindent 2 }}
spec:
  {{- if eq .own.scaling "fixed" }}
  replicas: {{ int .own.replicas }}
  {{- end }}
  # Stop the old worker first, because its replacement may need the same device.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  progressDeadlineSeconds: {{ add .own.graceSeconds 900 }}
  # Workers have no port to probe. A worker exits if it cannot use its device or its PyTorch.
  minReadySeconds: 30
  selector:
    matchLabels: {{- include "tandem.selector" .root | nindent 6 }}
      {{- include "tandem.poolLabels" . | nindent 6 }}
  template: {{- include "tandem.workerPod" . | nindent 4 }}
{{- end -}}

{{- define "tandem.hpa" -}}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "tandem.poolMetadata" . | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "tandem.name" .root }}-worker-{{ .name }}
  minReplicas: {{ int .own.replicas }}
  maxReplicas: {{ int .own.maxReplicas }}
  metrics:
    - type: External
      external:
        # Count running jobs too, or an empty queue would scale busy workers away.
        metric:
          name: tandem_unfinished_jobs
          selector:
            matchExpressions:
              - {key: device, operator: In, values: {{ include "tandem.poolDevices" . }}}
        target: {type: AverageValue, averageValue: "{{ int .own.jobsPerWorker }}"}
  behavior:
    scaleDown: {stabilizationWindowSeconds: {{ min .own.idleSeconds 3600 }}}
{{- end -}}

{{- define "tandem.scaledJob" -}}
{{- $devices := include "tandem.poolDevices" . | fromJsonArray | join "|" -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata: {{- include "tandem.poolMetadata" . | nindent 2 }}
spec:
  maxReplicaCount: {{ int .own.maxReplicas }}
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 5
  # The default would delete busy workers on an upgrade.
  rollout: {strategy: gradual}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ quote .root.Values.prometheus.address }}
        # KEDA subtracts the workers that it has started, so count their running jobs too.
        query: sum(tandem_unfinished_jobs{namespace="{{ .root.Release.Namespace }}",device=~"{{ $devices }}"})
        threshold: "{{ int .own.jobsPerWorker }}"
  jobTargetRef:
    backoffLimit: 3
    template: {{- include "tandem.workerPod" . | nindent 6 }}
{{- end -}}
