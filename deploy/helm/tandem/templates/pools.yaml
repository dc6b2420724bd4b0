{{- range $name, $stated := .Values.pools }}
{{- $own := deepCopy $.Values.poolDefaults }}
{{- /* Copy key by key, because `merge` would drop an explicit false or 0. */}}
{{- range $key, $value := $stated }}{{ $_ := set $own $key $value }}{{ end }}
{{- if $own.enabled }}
{{- if and (ne $own.device "cpu") (not $own.resource) }}
{{- fail (printf "pools.%s.resource must name a device plug-in's resource" $name) }}
{{- end }}
{{- if and (eq $own.scaling "hpa") (or (lt (int $own.replicas) 1) (gt (int $own.replicas) (int $own.maxReplicas))) }}
{{- fail (printf "pools.%s.replicas must be from 1 to maxReplicas for hpa; use keda to scale to zero" $name) }}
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
