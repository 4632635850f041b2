{{- if or .Values.monitoring.prometheusOperator (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}
# Prometheus' service account must be among monitoring.viewers.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: heddle
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: heddle}
  endpoints:
    - port: https
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        serverName: {{ include "heddle.host" . }}
        ca: {secret: {name: {{ include "heddle.tlsSecret" . | quote }}, key: ca.crt}}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: heddle
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.monitoring.labels }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: heddle-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {grafana_dashboard: "1"}
data:
  heddle.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
