apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.scheduling.heddle}
spec:
  group: scheduling.heddle
  scope: Cluster
  names: {kind: Queue, plural: queues, singular: queue, shortNames: [hq], categories: [heddle]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Used, type: string, jsonPath: .status.used}
        - {name: Running, type: integer, jsonPath: .status.running}
        - {name: Borrowed, type: integer, jsonPath: .status.borrowed}
        - {name: Pending, type: integer, jsonPath: .status.pending}
        - {name: State, type: string, jsonPath: ".status.conditions[0].reason"}
        - {name: Message, type: string, jsonPath: ".status.conditions[0].message", priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: A queue. Its name is its dotted path.
          properties:
            spec:
              type: object
              description: The keys of a queue in Heddle's files, such as limit and guarantee. Heddle checks them.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                namespaces:
                  description: Those that may use it. It is the default of one that has no other.
                  type: array
                  items: {type: string}
            status:
              type: object
              description: What is in force, and the condition Accepted, which says why a change is refused.
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: policies.scheduling.heddle}
spec:
  group: scheduling.heddle
  scope: Namespaced
  names: {kind: Policy, plural: policies, singular: policy, shortNames: [hp], categories: [heddle]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Partition, type: string, jsonPath: .spec.partition}
        - {name: Version, type: string, jsonPath: .status.version}
        - {name: Generation, type: integer, jsonPath: .status.acceptedGeneration}
        - {name: Loans, type: integer, jsonPath: .status.loans}
        - {name: Lent, type: string, jsonPath: .status.lent}
        - {name: State, type: string, jsonPath: ".status.conditions[0].reason"}
        - {name: Message, type: string, jsonPath: ".status.conditions[0].message", priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: The sharing policy of a partition that this namespace owns.
          required: [spec]
          properties:
            spec:
              type: object
              required: [module]
              properties:
                partition:
                  description: In Heddle's own namespace it may be left out, for the cluster's sharing policy.
                  type: string
                module:
                  description: builtin:NAME, or oci://HOST/NAME:TAG.
                  type: string
                config:
                  description: The policy's own settings.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                digest:
                  description: The SHA-256 of the only component that may be loaded.
                  type: string
            status:
              type: object
              description: What is in force, and the condition Accepted, which says why a change is refused.
              x-kubernetes-preserve-unknown-fields: true
