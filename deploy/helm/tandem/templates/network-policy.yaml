{{- if .Values.networkPolicy -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tandem.name" . }}-workers
  labels: {{- include "tandem.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "tandem.selector" . | nindent 6 }}
      app.kubernetes.io/component: worker
  policyTypes: [Ingress]
{{- end }}
