{{/* Takes (list $ COMPONENT PORT PEERS). With no peers, Kubernetes admits everyone to that port. */}}
{{- define "cogwheel.networkPolicy" -}}
{{- $id := slice . 0 2 -}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "cogwheel.metadata" $id | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "cogwheel.selector" $id | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ index . 2 }}, protocol: TCP}]
      {{- with last . }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $pods := dict }}
{{- range list "runtime" "frontend" "mcp-proxy" "operator" "test" }}
{{- $_ := set $pods . (dict "podSelector" (dict "matchLabels" (include "cogwheel.selector" (list $ .) | fromYaml))) }}
{{- end }}
{{- $monitoring := .Values.networkPolicy.monitoring | default list }}
{{- $clients := list }}
{{- with .Values.networkPolicy.clients }}{{ $clients = concat . $monitoring (list $pods.test) }}{{ end }}
{{- $services := list $pods.runtime $pods.frontend (get $pods "mcp-proxy") $pods.operator }}

{{ include "cogwheel.networkPolicy" (list . "frontend" 8080 $clients) }}
{{ include "cogwheel.networkPolicy" (list . "mcp-proxy" 8080 $clients) }}
{{ include "cogwheel.networkPolicy" (list . "runtime" 8080 (concat $services $monitoring)) }}
{{- if .Values.operator.enabled }}
{{ include "cogwheel.networkPolicy" (list . "operator" 8080 (concat $monitoring (list $pods.test $pods.runtime (get $pods "mcp-proxy")))) }}
{{- end }}
{{- if .Values.postgres.enabled }}
{{ include "cogwheel.networkPolicy" (list . "postgres" 5432 (list $pods.runtime)) }}
{{- end }}
{{- end }}
