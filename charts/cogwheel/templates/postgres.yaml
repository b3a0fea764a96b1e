{{- if .Values.postgres.enabled }}
{{- $id := list . "postgres" }}
{{- $hasTls := include "cogwheel.issues" . }}
{{- $postgres := .Values.postgres -}}
apiVersion: v1
kind: Service
metadata: {{- include "cogwheel.metadata" $id | nindent 2 }}
spec:
  selector: {{- include "cogwheel.selector" $id | nindent 4 }}
  ports:
    - {name: postgres, port: 5432, targetPort: postgres}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "cogwheel.metadata" $id | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ .Release.Name }}-postgres
  selector:
    matchLabels: {{- include "cogwheel.selector" $id | nindent 6 }}
  template:
    metadata:
      labels: {{- include "cogwheel.selector" $id | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "cogwheel.podDefaults" (list . $postgres.runAsUser) | nindent 6 }}
      containers:
        - name: postgres
          image: "{{ $postgres.image.repository }}:{{ include "cogwheel.tag" $postgres.image.tag }}"
          command:
            - sh
            - -c
            - | {{- .Files.Get "files/start-postgres.sh" | trim | nindent 14 }}
            {{- if $hasTls }}
            - start-postgres
            - --ssl=on
            - --ssl-cert-file=/tls/postgres.crt
            - --ssl-key-file=/tls/postgres.key
            {{- end }}
          {{- include "cogwheel.containerDefaults" . | nindent 10 }}
          ports:
            - {name: postgres, containerPort: 5432}
          # With these, psql and pg_dump need no arguments under `kubectl exec`.
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/cogwheel}
            - {name: PGHOST, value: /tmp}
            - {name: PGUSER, value: cogwheel}
            - {name: PGDATABASE, value: cogwheel}
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: {{ .Release.Name }}-generated, key: postgresPassword}}
          readinessProbe:
            exec: {command: [pg_isready, --quiet]}
            periodSeconds: 3
            timeoutSeconds: 5
          {{- if $hasTls }}
          # This never fails. It is the timer that has Postgres read a renewed certificate.
          livenessProbe:
            exec: {command: [sh, -c, pg_ctl reload || true]}
            periodSeconds: 3600
            timeoutSeconds: 60
          {{- end }}
          lifecycle:
            preStop:
              # On SIGTERM alone, Postgres would wait for the runtimes to disconnect.
              exec: {command: [pg_ctl, stop, --mode=fast, --no-wait]}
          resources: {{- toYaml $postgres.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: tmp, mountPath: /tmp}
            {{- if $hasTls }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $hasTls }}
        - name: tls
          secret:
            secretName: {{ include "cogwheel.tlsSecret" . }}
            # 0440: Postgres refuses a key that everyone may read.
            defaultMode: 288
            items: [{key: postgres.crt, path: postgres.crt}, {key: postgres.key, path: postgres.key}]
        {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $postgres.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $postgres.storage }}}
{{- end }}
