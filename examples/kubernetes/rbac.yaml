apiVersion: v1
kind: Namespace
metadata:
  name: heddle
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: heddle, namespace: heddle}
---
# RBAC cannot limit a patch to some fields, or a name to a prefix. admission.yaml does both.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: heddle}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods/binding, pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [namespaces, persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: heddle}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: heddle}
subjects: [{kind: ServiceAccount, name: heddle, namespace: heddle}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: heddle, namespace: heddle}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [heddle], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], verbs: [list, create, patch, delete]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [heddle-admin], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: heddle, namespace: heddle}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: heddle}
subjects: [{kind: ServiceAccount, name: heddle, namespace: heddle}]
