# Made from the chart by charts/examples.sh.
apiVersion: v1
kind: Namespace
metadata:
  name: heddle
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: heddle, namespace: "heddle"}
---
# RBAC cannot limit a patch to some fields, or a name to a prefix. admission.yaml does both.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: heddle}
rules:
  - {apiGroups: [""], resources: [nodes, pods, persistentvolumeclaims, persistentvolumes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods/binding, pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create, patch, delete]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, csidrivers, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch, patch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status, resourceclaims/binding], verbs: [update]}
  - {apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh], resources: [podgroups], verbs: [list, watch]}
  - {apiGroups: [scheduling.volcano.sh], resources: [podgroups, podgroups/status], verbs: [patch]}
  - {apiGroups: [scheduling.heddle], resources: [queues, policies], verbs: [list, watch]}
  - {apiGroups: [scheduling.heddle], resources: [queues/status, policies/status], verbs: [patch]}
---
# For a team, in its namespace. Whoever is an admin there has it already.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: heddle-policy-editor
  labels: {rbac.authorization.k8s.io/aggregate-to-admin: "true"}
rules:
  - {apiGroups: [scheduling.heddle], resources: [policies], verbs: [get, list, watch, create, update, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: heddle-viewer
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
  - {apiGroups: [scheduling.heddle], resources: [queues, policies], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: heddle}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: heddle}
subjects: [{kind: ServiceAccount, name: heddle, namespace: "heddle"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: heddle, namespace: "heddle"}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [heddle], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], verbs: [list, create, patch, delete]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [heddle-admin], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: heddle, namespace: "heddle"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: heddle}
subjects: [{kind: ServiceAccount, name: heddle, namespace: "heddle"}]
