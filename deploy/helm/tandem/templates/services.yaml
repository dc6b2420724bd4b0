{{- $name := include "tandem.name" . -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "tandem.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.coordinator.service.annotations }}
spec:
  type: {{ .Values.coordinator.service.type }}
  # Route to the only replica even when it is not ready: with a full disk it still answers queries.
  publishNotReadyAddresses: true
  selector: {{- include "tandem.selector" . | nindent 4 }}
    app.kubernetes.io/component: coordinator
  ports:
    - {name: grpc, port: {{ .Values.coordinator.service.port }}, targetPort: grpc}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  labels: {{- include "tandem.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "tandem.selector" . | nindent 4 }}
    app.kubernetes.io/component: coordinator
  ports:
    - {name: https, port: 7071, targetPort: https}
