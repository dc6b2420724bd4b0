{{- $name := include "tandem.name" . }}
{{- $own := .Values.coordinator }}
{{- $both := dict "root" . "own" $own -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "tandem.labels" . | nindent 4 }}
spec:
  # A database has one coordinator. Workers carry on, and keep their results, while it restarts.
  replicas: 1
  serviceName: {{ $name }}-metrics
  selector:
    matchLabels: {{- include "tandem.selector" . | nindent 6 }}
      app.kubernetes.io/component: coordinator
  template:
    metadata:
      labels: {{- include "tandem.labels" . | nindent 8 }}
        app.kubernetes.io/component: coordinator
      annotations: {{ toJson $own.podAnnotations }}
    spec:
      {{- include "tandem.podBasics" $both | nindent 6 }}
      tolerations: {{ toJson $own.tolerations }}
      containers:
        - name: coordinator
          {{- include "tandem.containerBasics" $both | nindent 10 }}
          args:
            - server
            - --db=/var/lib/tandem/tandem.db
            - "--listen=[::]:7070"
            - "--http=[::]:7071"
            - --http-name={{ $name }}-metrics.{{ .Release.Namespace }}.svc:7071
            {{- range $own.httpNames }}
            - {{ print "--http-name=" . | quote }}
            {{- end }}
            - --lease-seconds={{ int $own.leaseSeconds }}
            - --log-format=json
            - --tls-cert=/etc/tandem/tls/tls.crt
            - --tls-key=/etc/tandem/tls/tls.key
            {{- if .Values.tls.clientSecretName }}
            - --tls-client-ca=/etc/tandem/tls/ca.crt
            {{- end }}
            - --require-tokens
            {{- range .Values.tokens.roles }}
            - --seed-token={{ . }}=/etc/tandem/tokens/{{ . }}
            {{- end }}
            {{- range $output, $days := dict "logs" $own.keepLogsDays "artifacts" $own.keepArtifactsDays "samples" $own.keepSamplesDays "files" $own.keepFilesDays }}
            {{- if not (kindIs "invalid" $days) }}
            - --keep-{{ $output }}-days={{ $days }}
            {{- end }}
            {{- end }}
            {{- range $own.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env: {{ toJson $own.env }}
          ports:
            - {name: grpc, containerPort: 7070}
            - {name: https, containerPort: 7071}
          # Migrating a large database takes a while.
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          # /readyz fails on a full disk, and a StatefulSet does not replace a pod that is not ready.
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          resources: {{ toJson $own.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/tandem}
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/tandem/tls, readOnly: true}
            - {name: tokens, mountPath: /etc/tandem/tokens, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: tls
          secret: {secretName: {{ quote .Values.tls.secretName }}, defaultMode: 288}
        - name: tokens
          secret: {secretName: {{ quote .Values.tokens.secretName }}, defaultMode: 288}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $own.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $own.storage.size }}}
