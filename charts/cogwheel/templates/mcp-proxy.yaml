{{- define "cogwheel.env.mcpProxy" -}}
{{ include "cogwheel.env.runtimes" . }}
{{ include "cogwheel.env.access" . }}
{{ include "cogwheel.env.maxToolSeconds" . }}
{{ include "cogwheel.env.reach" . }}
{{- end -}}

{{- /* The drain covers the longest call, and 10 s to commit its result. */ -}}
{{ include "cogwheel.deployment" (dict
  "root" .
  "name" "mcp-proxy"
  "values" .Values.mcpProxy
  "env" (include "cogwheel.env.mcpProxy" .)
  "secrets" (list .Values.auth.clusterToken .Values.auth.tokens)
  "drainSeconds" (add .Values.mcpProxy.maxToolSeconds 10)
) }}
---
{{ include "cogwheel.service" (list . "mcp-proxy" .Values.mcpProxy.service) }}
