{{- range $name, $stated := .Values.pools }}
{{- $own := deepCopy $.Values.poolDefaults }}
{{- /* Key by key, as a merge would lose a stated false or 0. */}}
{{- range $key, $value := $stated }}{{ $_ := set $own $key $value }}{{ end }}
{{- if $own.enabled }}
{{- if and (ne $own.device "cpu") (not $own.resource) }}
{{- fail (printf "pools.%s.resource must name a device plug-in's resource" $name) }}
{{- end }}
{{- if and (eq $own.scaling "hpa") (or (lt (int $own.replicas) 1) (gt (int $own.replicas) (int $own.maxReplicas))) }}
{{- fail (printf "pools.%s.replicas must be from 1 to maxReplicas for hpa; keda scales to none" $name) }}
{{- end }}
{{- $pool := dict "root" $ "name" $name "own" $own }}
---
{{ include (eq $own.scaling "keda" | ternary "tandem.scaledJob" "tandem.deployment") $pool }}
{{- if eq $own.scaling "hpa" }}
---
{{ include "tandem.hpa" $pool }}
{{- end }}
{{- end }}
{{- end }}
