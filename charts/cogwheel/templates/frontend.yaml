{{- define "cogwheel.env.frontend" -}}
{{ include "cogwheel.env.runtimes" . }}
{{ include "cogwheel.env.access" . }}
- {name: COGWHEEL_PRIVATE_METRICS, value: "true"}
- {name: COGWHEEL_SEND_WAIT, value: {{ quote .Values.frontend.sendWait }}}
{{- end -}}

{{ include "cogwheel.deployment" (dict
  "root" .
  "name" "frontend"
  "values" .Values.frontend
  "env" (include "cogwheel.env.frontend" .)
  "secrets" (list .Values.auth.clusterToken .Values.auth.tokens)
  "drainSeconds" .Values.frontend.drainSeconds
) }}
---
{{ include "cogwheel.service" (list . "frontend" .Values.frontend.service) }}
