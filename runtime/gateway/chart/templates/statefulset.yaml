{{- $name := include "policygate.name" . }}
{{- $leavingSeconds := 5 }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "policygate.metadata" (list . "") | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  serviceName: {{ $name }}-pods
  # No member needs another in order to start. An upgrade still replaces one pod at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "policygate.selector" . | nindent 6 }}
  # These cannot be changed later, so they have no label with a version.
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: home
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ quote .Values.storage.size }}}}
  template:
    metadata:
      labels:
        {{- include "policygate.labels" . | nindent 8 }}
      annotations:
        # A pod reads its files when it starts, so a change to them must replace it.
        policygate/checksum: {{ list (include "policygate.files" .) .Values.database .Values.tls | toJson | sha256sum | quote }}
        {{- range $key, $value := .Values.podAnnotations }}
        {{ quote $key }}: {{ include "policygate.literal" $value }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $leavingSeconds (include "policygate.seconds" .Values.gateway.drain_for) .Values.stopSeconds }}
      {{- if not .Values.privileged }}
      hostUsers: false
      {{- end }}
      {{- range $key := list "runtimeClassName" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ include "policygate.literal" . }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "policygate.selector" . | nindent 14 }}
      initContainers:
        - name: provision
          {{- include "policygate.container" . | nindent 10 }}
          args:
            - policygate
            - provision
            - --home=/var/lib/policygate/home
            - --trust=/run/policygate/config/trust.json
            - --host-settings=/run/policygate/config/host.json
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateway
          {{- include "policygate.container" . | nindent 10 }}
          # There is no `command`, so the image's tini stays pid 1 and reaps orphans.
          args:
            - policygate
            - serve
            - {{ printf "--listen=%s:8443" .Values.listenAddress | quote }}
            - --member-address=$(POD_IP)
            {{- with .Values.monitor }}
            - {{ printf "--monitor=%s" . | quote }}
            {{- end }}
          ports:
            - {name: https, containerPort: 8443}
            - {name: members, containerPort: {{ int .Values.members.port }}}
          securityContext:
            readOnlyRootFilesystem: true
            {{- if .Values.privileged }}
            privileged: true
            {{- else }}
            # A sandbox needs new namespaces, mounts and a fresh /proc, which the runtime's defaults forbid.
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          # A restart ends the pod's jobs, and mends neither the database nor what /healthz reports. So these two ask
          # only whether the server answers, on a route that needs neither and is exempt from the limits on requests.
          startupProbe:
            httpGet: {path: /openapi.json, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /openapi.json, port: https, scheme: HTTPS}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            # An idle gateway exits at once on SIGTERM, before every node has stopped sending it connections.
            preStop: {sleep: {seconds: {{ $leavingSeconds }}}}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: {{ $name }}, defaultMode: 0400}}
        - name: tls
          secret:
            secretName: {{ .Values.tls.existingSecret | default (printf "%s-tls" $name) | quote }}
            items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
            defaultMode: 0400
        - name: members
          secret:
            secretName: {{ .Values.members.existingSecret | default (printf "%s-members" $name) | quote }}
            items: [{key: secret, path: secret}]
            defaultMode: 0400
        {{- with .Values.database }}
        - name: database
          projected:
            defaultMode: 0400
            sources:
              - secret:
                  name: {{ .existingSecret | default (printf "%s-database" $name) | quote }}
                  items: [{key: {{ ternary "url" .key (empty .existingSecret) | quote }}, path: url}]
              {{- if or .ca .caSecret }}
              - secret:
                  name: {{ .caSecret | default (printf "%s-database" $name) | quote }}
                  items: [{key: {{ ternary "ca.crt" .caKey (empty .caSecret) | quote }}, path: ca.crt}]
              {{- end }}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ include "policygate.literal" . }}
        {{- end }}
