image:
  # Build it from examples/kubernetes/Dockerfile, and push it.
  repository: heddle
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# One leads, and the others stand by.
replicas: 2

# Heddle's file, as a map or as text. A change is reloaded, and restarts nothing.
config:
  kubernetes: {}
# More files beside it, by name: keys for `signed-by` as text, and components in base64. All must fit in 1 MiB.
files: {}
binaryFiles: {}

# A Secret of the type kubernetes.io/tls with a ca.crt, for the API and the dashboard.
# Without one the chart makes its own, and keeps it over upgrades.
tlsSecret: ""
# A Secret of the type kubernetes.io/dockerconfigjson, for policies in a private registry. It need not exist.
registrySecret: heddle-registry

# More flags for `heddle kube`, and more variables.
args: []
env: []
resources:
  requests: {cpu: 250m, memory: 256Mi}
nodeSelector: {}
tolerations: []

rbac:
  # Without this, `kubernetes.force-after` has no effect.
  deletePods: true

admission:
  # The limits that RBAC cannot express.
  enabled: true
  # Whether a kubelet may bring the label heddle/partition when it registers. It can never change it.
  # If this is false, such a kubelet cannot join.
  nodesBringPartition: true

agent:
  enabled: true
  # The device to attest with, such as /dev/tpmrm0. The agent is then privileged. Without one it attests nothing.
  tpm: ""
  args: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}
  nodeSelector: {}

monitoring:
  # Service accounts that may read the metrics and all else, as NAMESPACE/NAME.
  viewers: []
  # A ServiceMonitor and a PrometheusRule. They are also made wherever the Prometheus operator is found.
  prometheusOperator: false
  # By which your Prometheus selects those two.
  labels: {}
  # A ConfigMap that Grafana's sidecar finds.
  grafanaDashboard: true
