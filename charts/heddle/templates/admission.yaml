{{- if .Values.admission.enabled }}
# In a namespace with the label heddle/protected=true, no pod gets a node but from Heddle.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: heddle-protected-pods}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {heddle/protected: "true"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    - message: a pod in a protected namespace needs schedulerName heddle, and no nodeName
      expression: >-
        object.spec.schedulerName == 'heddle' && object.spec.?nodeName.orValue('') == ''
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: heddle-protected-pods}
spec: {policyName: heddle-protected-pods, validationActions: [Deny]}
---
# Nor may another scheduler bind it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: heddle-protected-bindings}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {heddle/protected: "true"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [bindings, pods/binding]}
  validations:
    - message: only Heddle binds the pods of a protected namespace
      expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:heddle'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: heddle-protected-bindings}
spec: {policyName: heddle-protected-bindings, validationActions: [Deny]}
---
# A restart reads from these annotations which pods are loans.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: heddle-marks}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/status]}
  matchConditions:
    - name: by-another
      expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:heddle'
  variables:
    - name: new
      expression: >-
        object.metadata.?annotations.orValue({})
    - name: old
      expression: >-
        oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})
  validations:
    - message: only Heddle sets the annotations under placed.heddle/
      expression: >-
        [variables.new, variables.old].all(marks, marks.all(key,
        !key.startsWith('placed.heddle/') || variables.new[?key] == variables.old[?key]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: heddle-marks}
spec: {policyName: heddle-marks, validationActions: [Deny]}
---
# Other schedulers go by the copy of a node's trust, and no node changes its own partition.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: heddle-node-labels}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: by-another
      expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:heddle'
  variables:
    - name: new
      expression: >-
        object.metadata.?labels.orValue({})
    - name: old
      expression: >-
        oldObject == null ? {} : oldObject.metadata.?labels.orValue({})
  validations:
    - message: only Heddle sets the labels of trust
      expression: >-
        ['heddle/trust-state', 'heddle/trust-level'].all(key, variables.new[?key] == variables.old[?key])
    - message: a node may not set its own partition
      expression: >-
        !('system:nodes' in request.userInfo.groups)
        {{- if .Values.admission.nodesBringPartition }} || request.operation == 'CREATE'{{ end }}
        || ['heddle/partition'].all(key, variables.new[?key] == variables.old[?key])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: heddle-node-labels}
spec: {policyName: heddle-node-labels, validationActions: [Deny]}
---
# Enrolments, evidence and tokens. Deleting heddle-admin is how the admin's token is replaced.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: heddle-records}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    objectSelector:
      matchExpressions: [{key: heddle/record, operator: Exists}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [secrets]}
  matchConditions:
    - name: by-another
      expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:heddle'
  validations:
    - message: only Heddle writes its records
      expression: >-
        request.operation == 'DELETE' && (request.name == 'heddle-admin'
        || request.userInfo.username in ['system:kube-controller-manager',
        'system:serviceaccount:kube-system:namespace-controller'])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: heddle-records}
spec: {policyName: heddle-records, validationActions: [Deny]}
---
# A kubelet resizes a pod without asking any scheduler.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: heddle-resize}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/resize]}
  matchConditions:
    - name: bounded
      expression: >-
        'placed.heddle/bounded' in oldObject.metadata.?annotations.orValue({})
  variables:
    - name: new
      expression: >-
        ([dyn(object.spec)] + dyn(object.spec.containers) + dyn(object.spec.?initContainers.orValue([])))
        .map(it, it.?resources.?requests.orValue({}))
    - name: old
      expression: >-
        ([dyn(oldObject.spec)] + dyn(oldObject.spec.containers) + dyn(oldObject.spec.?initContainers.orValue([])))
        .map(it, it.?resources.?requests.orValue({}))
  validations:
    - message: a pod on a loan, or in a queue with a limit, cannot grow in place; replace it
      expression: >-
        variables.new.all(at, requests, requests.all(name,
        !quantity(requests[name]).isGreaterThan(quantity(variables.old[at][?name].orValue('0')))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: heddle-resize}
spec: {policyName: heddle-resize, validationActions: [Deny]}
---
# The rest narrow what rbac.yaml lets Heddle itself do.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: heddle-own-configmaps}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [configmaps]}
  matchConditions:
    - name: by-heddle
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:heddle'
  validations:
    - message: Heddle writes only the ConfigMaps of jobs
      expression: >-
        request.name.startsWith('heddle-job-')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: heddle-own-configmaps}
spec: {policyName: heddle-own-configmaps, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: heddle-own-pods}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
    - name: by-heddle
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:heddle'
  variables:
    - name: new
      expression: >-
        object.metadata.?annotations.orValue({})
    - name: old
      expression: >-
        oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})
  validations:
    - message: Heddle changes only its own annotations of a pod
      expression: >-
        object.spec == oldObject.spec
        && [object, oldObject].all(pod, pod.metadata.?labels.orValue({}).all(key,
        (key == 'heddle/leader' && request.namespace == '{{ .Release.Namespace }}')
        || object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]))
        && [variables.new, variables.old].all(marks, marks.all(key,
        key.startsWith('placed.heddle/') || variables.new[?key] == variables.old[?key]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: heddle-own-pods}
spec: {policyName: heddle-own-pods, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: heddle-own-nodes}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: by-heddle
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:heddle'
  variables:
    - name: new
      expression: >-
        object.metadata.?labels.orValue({})
    - name: old
      expression: >-
        oldObject == null ? {} : oldObject.metadata.?labels.orValue({})
  validations:
    - message: Heddle changes only its own labels and taints of a node
      expression: >-
        [variables.new, variables.old].all(labels, labels.all(key,
        key.startsWith('heddle/trust-') || variables.new[?key] == variables.old[?key]))
        && object.spec.?unschedulable == oldObject.spec.?unschedulable
        && object.spec.?taints.orValue([]).filter(it, !(it.key in ['heddle/untrusted', 'heddle/held']))
        == oldObject.spec.?taints.orValue([]).filter(it, !(it.key in ['heddle/untrusted', 'heddle/held']))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: heddle-own-nodes}
spec: {policyName: heddle-own-nodes, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: heddle-own-deletions}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
  matchConditions:
    - name: by-heddle
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:heddle'
  validations:
    - message: Heddle cannot delete another scheduler's pod
      expression: oldObject.spec.schedulerName == 'heddle'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: heddle-own-deletions}
spec: {policyName: heddle-own-deletions, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: heddle-own-volumes}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [persistentvolumeclaims, persistentvolumes]}
  matchConditions:
    - name: by-heddle
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:heddle'
  validations:
    - message: Heddle only chooses a node for a claim, or a claim for a free volume
      expression: >-
        request.resource.resource == 'persistentvolumeclaims' ? object.spec == oldObject.spec
        : !has(dyn(oldObject).spec.claimRef) && dyn(object).spec.all(key,
        key == 'claimRef' || dyn(object).spec[?key] == dyn(oldObject).spec[?key])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: heddle-own-volumes}
spec: {policyName: heddle-own-volumes, validationActions: [Deny]}
{{- end }}
