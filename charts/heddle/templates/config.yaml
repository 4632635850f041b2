apiVersion: v1
kind: ConfigMap
metadata: {name: heddle, namespace: {{ .Release.Namespace | quote }}}
data:
  cluster.yaml: {{ ternary .Values.config (toYaml .Values.config) (kindIs "string" .Values.config) | quote }}
  {{- range $name, $text := .Values.files }}
  {{ $name | quote }}: {{ $text | quote }}
  {{- end }}
{{- with .Values.binaryFiles }}
binaryData: {{- toYaml . | nindent 2 }}
{{- end }}
