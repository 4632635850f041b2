#!/usr/bin/env bash
# Writes the manifests in examples/kubernetes from the chart. With --check it only compares them.
set -euo pipefail
cd "$(dirname "$0")"

manifest() {
  echo "# Made from the chart by charts/examples.sh."
  if [[ $1 == rbac ]]; then
    printf '%s\n' 'apiVersion: v1' 'kind: Namespace' 'metadata:' '  name: heddle' \
      '  labels: {pod-security.kubernetes.io/enforce: restricted}'
  fi
  if [[ $1 == crds ]]; then
    cat heddle/crds/crds.yaml
  else
    helm template heddle heddle --namespace heddle --set agent.enabled=false --show-only "templates/$1.yaml" |
      grep -v -e '^# Source:' -e '^$'
  fi
}

for name in crds rbac admission deployment; do
  if [[ ${1:-} == --check ]]; then
    manifest $name | diff -u "../examples/kubernetes/$name.yaml" -
  else
    manifest $name > "../examples/kubernetes/$name.yaml"
  fi
done
