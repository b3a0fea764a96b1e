apiVersion: v1
kind: Pod
metadata:
  {{- include "cogwheel.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  automountServiceAccountToken: false
  {{- include "cogwheel.hookPod" . | nindent 2 }}
      args:
        - chart
        - check
        - --frontend=http://{{ .Release.Name }}-frontend
        - --mcp-proxy=http://{{ .Release.Name }}-mcp-proxy
      env: {{- include "cogwheel.env.tokens" . | nindent 8 }}
