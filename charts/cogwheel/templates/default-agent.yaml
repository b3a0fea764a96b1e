{{- with .Values.model -}}
apiVersion: cogwheel.dev/v1alpha1
kind: Model
metadata:
  name: default
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "cogwheel.labels" (list $ "default-agent") | nindent 4 }}
spec: {{- toYaml . | nindent 2 }}
---
apiVersion: cogwheel.dev/v1alpha1
kind: Agent
metadata:
  name: default
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "cogwheel.labels" (list $ "default-agent") | nindent 4 }}
spec:
  model: default
{{- end }}
