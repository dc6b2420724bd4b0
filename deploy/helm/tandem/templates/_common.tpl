{{/* The release's name, cut to leave room for a pool's name and Kubernetes' suffixes. */}}
{{- define "tandem.name" -}}
{{- $name := contains "tandem" .Release.Name | ternary .Release.Name (print .Release.Name "-tandem") -}}
{{- if gt (len $name) 30 -}}
{{- print (trunc 23 $name | trimSuffix "-") "-" (sha256sum $name | trunc 6) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end -}}

{{- define "tandem.host" -}}
{{ include "tandem.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "tandem.selector" -}}
app.kubernetes.io/name: tandem
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tandem.labels" -}}
{{ include "tandem.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The next two templates take `root`, and `own`: the coordinator's or a pool's values. */}}
{{- define "tandem.podBasics" -}}
automountServiceAccountToken: false
# Service links would turn a Service named tandem-tls into TANDEM_TLS_* variables.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
  {{- with .own.supplementalGroups }}
  supplementalGroups: {{ toJson . }}
  {{- end }}
{{- with .root.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key := list "nodeSelector" "affinity" "priorityClassName" "runtimeClassName" }}
{{- with get $.own $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "tandem.containerBasics" -}}
{{- $image := mergeOverwrite (deepCopy .root.Values.image) (.own.image | default dict) -}}
image: {{ print $image.repository ":" ($image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
command: [tandem]
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}
