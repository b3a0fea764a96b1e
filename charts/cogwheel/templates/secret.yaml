{{- $given := pick .Values.auth "tokens" "clusterToken" "sealingKey" }}
{{- $_ := set $given "database" .Values.database.url }}
{{- if values $given | compact -}}
apiVersion: v1
kind: Secret
metadata: {{- include "cogwheel.metadata" (list . "given") | nindent 2 }}
data:
  {{- range $key, $value := $given }}
  {{- with $value }}
  {{ $key }}: {{ b64enc . | quote }}
  {{- end }}
  {{- end }}
{{- end }}
