{{- if .Values.agent.enabled }}
# It has no rights in the cluster. Its token is good only for Heddle, and only for the pod's own node.
apiVersion: v1
kind: ServiceAccount
metadata: {name: heddle-agent, namespace: {{ .Release.Namespace | quote }}}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: heddle-agent, namespace: {{ .Release.Namespace | quote }}}
spec:
  updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}
  selector:
    matchLabels: {app.kubernetes.io/name: heddle-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: heddle-agent}
    spec:
      serviceAccountName: heddle-agent
      priorityClassName: system-node-critical
      # It has nothing to save.
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with .Values.agent.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      containers:
        - name: agent
          image: {{ include "heddle.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --name=$(NODE_NAME)
            - --server=https://{{ include "heddle.host" . }}:7340
            - --token-file=/etc/heddle-agent/token
            - --ca=/etc/heddle-agent/ca.crt
            {{- with .Values.agent.tpm }}
            - {{ printf "--tpm=%s" . | quote }}
            {{- end }}
            {{- range .Values.agent.args }}
            - {{ quote . }}
            {{- end }}
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          resources: {{ toJson .Values.agent.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            {{- if .Values.agent.tpm }}
            # Kubernetes gives a device of the node to no other container.
            privileged: true
            runAsUser: 0
            {{- else }}
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
            {{- end }}
          volumeMounts:
            - {name: identity, mountPath: /etc/heddle-agent, readOnly: true}
            {{- if .Values.agent.tpm }}
            - {name: boot-log, mountPath: /sys/kernel/security, readOnly: true}
            {{- end }}
      volumes:
        - name: identity
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: heddle}
              - secret: {name: {{ include "heddle.tlsSecret" . | quote }}, items: [{key: ca.crt, path: ca.crt}]}
        {{- if .Values.agent.tpm }}
        - {name: boot-log, hostPath: {path: /sys/kernel/security}}
        {{- end }}
{{- end }}
