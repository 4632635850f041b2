# For `heddle kube`. A node's label heddle/partition puts it in a partition.
partitions:
  accel: {exclusive: false}
queues:
  # Without `partitions`, any pod could make accel its home with a label.
  default: {partitions: [default], preempt: true}
  research: {default-partition: accel, preempt: true}
policies:
  sharing:
    module: builtin:tenants
    config:
      loans: [{from: accel, max: 50%, grace: 30s}]
kubernetes:
  namespaces:
    research: [research, default]
    "*": default
  owners: {accel: research}
