# A queue, which the operator makes, and the policy by which its team lends the partition accel.
apiVersion: scheduling.heddle/v1alpha1
kind: Queue
metadata: {name: batch}
spec:
  partitions: [default]
  limit: {gpu: 8}
  namespaces: [etl]
---
apiVersion: scheduling.heddle/v1alpha1
kind: Policy
metadata: {name: nights, namespace: research}
spec:
  partition: accel
  module: builtin:tenants
  config:
    loans: [{from: accel, max: 75%, grace: 2m, hours: "20:00-07:00"}]
