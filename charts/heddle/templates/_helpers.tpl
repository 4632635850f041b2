{{- define "heddle.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "heddle.tlsSecret" -}}
{{ .Values.tlsSecret | default "heddle-tls" }}
{{- end }}

{{- define "heddle.host" -}}
heddle.{{ .Release.Namespace }}.svc
{{- end }}
