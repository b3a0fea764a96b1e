{{/* These take (list $ COMPONENT). */}}

{{- define "cogwheel.selector" -}}
app.kubernetes.io/name: cogwheel
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Not for pods: with the chart's version among their labels, every upgrade would restart them all. */}}
{{- define "cogwheel.labels" -}}
{{- $ := first . -}}
{{ include "cogwheel.selector" . }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "cogwheel.metadata" -}}
{{- $ := first . -}}
name: {{ $.Release.Name }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels: {{- include "cogwheel.labels" . | nindent 2 }}
{{- end }}

{{/* Takes (list $ TAG), where an empty tag stands for the common one. */}}
{{- define "cogwheel.image" -}}
{{- $ := first . -}}
{{- $tag := last . | default $.Values.image.tag | default $.Chart.AppVersion -}}
{{ $.Values.image.repository }}:{{ include "cogwheel.tag" $tag }}
{{- end }}

{{/* A tag of digits in a values file arrives as a float, which would print as 2.0260101e+07. */}}
{{- define "cogwheel.tag" -}}
{{ kindIs "float64" . | ternary (int64 .) . }}
{{- end }}

{{/* A cluster-wide name that releases of one name in two namespaces do not share. Takes (list $ COMPONENT). */}}
{{- define "cogwheel.clusterName" -}}
{{ (first .).Release.Name }}-{{ last . }}.{{ (first .).Release.Namespace }}
{{- end }}

{{- define "cogwheel.watchedNamespaces" -}}
{{ .Values.operator.watchNamespaces | default (list .Release.Namespace) | join "," }}
{{- end }}

{{/* Not empty if the chart makes the certificates. */}}
{{- define "cogwheel.issues" -}}
{{- if and .Values.tls.enabled (not .Values.tls.existingSecret) (not .Values.tls.issuerRef) }}yes{{ end }}
{{- end }}

{{- define "cogwheel.tlsSecret" -}}
{{- if include "cogwheel.issues" . }}{{ .Release.Name }}-tls
{{- else }}{{ .Values.tls.existingSecret | default (printf "%s-runtime-tls" .Release.Name) }}
{{- end }}
{{- end }}

{{/* What it takes to renew the certificates, as rules of a Role. */}}
{{- define "cogwheel.renewalRules" -}}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "cogwheel.tlsSecret" . }}]
  verbs: [get, update]
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end }}

{{- define "cogwheel.jobPodMetadata" -}}
labels: {{- include "cogwheel.selector" . | nindent 2 }}
annotations:
  # A sidecar would keep the Job from ending.
  sidecar.istio.io/inject: "false"
  linkerd.io/inject: disabled
{{- end }}

{{/* What every pod has. Takes (list $ USER_ID). */}}
{{- define "cogwheel.podDefaults" -}}
# A Service named cogwheel-something would otherwise set COGWHEEL_* variables, which are read as flags.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . | int }}
  runAsGroup: {{ last . | int }}
  fsGroup: {{ last . | int }}
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "cogwheel.containerDefaults" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The pod of a hook or a Job, up to its container's arguments. It may run wherever the runtime may. */}}
{{- define "cogwheel.hookPod" -}}
restartPolicy: Never
{{ include "cogwheel.podDefaults" (list . 65532) }}
{{- with pick .Values.runtime "nodeSelector" "tolerations" }}
{{ toYaml . }}
{{- end }}
containers:
  - name: cogwheel
    image: {{ include "cogwheel.image" (list . .Values.runtime.image.tag) | quote }}
    {{- include "cogwheel.containerDefaults" . | nindent 4 }}
    resources:
      requests: {cpu: 20m, memory: 32Mi}
      limits: {cpu: "1", memory: 256Mi}
{{- end }}
