{{- if not .Values.tlsSecret }}
apiVersion: v1
kind: Secret
metadata: {name: heddle-tls, namespace: {{ .Release.Namespace | quote }}}
type: kubernetes.io/tls
{{- with lookup "v1" "Secret" .Release.Namespace "heddle-tls" }}
data: {{- toYaml .data | nindent 2 }}
{{- else }}
{{- $authority := genCA "heddle-ca" 3650 }}
{{- $own := genSignedCert "heddle" (list "127.0.0.1") (list (include "heddle.host" $) "localhost") 3650 $authority }}
data:
  ca.crt: {{ $authority.Cert | b64enc }}
  tls.crt: {{ $own.Cert | b64enc }}
  tls.key: {{ $own.Key | b64enc }}
{{- end }}
{{- end }}
