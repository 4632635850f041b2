# For `heddle serve`. Nodes join with `heddle agent` or `heddle node add`.
partitions:
  accel: {exclusive: false}
queues:
  default: {}
  research: {guarantee: {accel: 75%}, default-partition: accel}
policies:
  sharing:
    module: builtin:tenants
    config:
      loans: [{from: accel, max: 50%, grace: 30s}]
server:
  node-partitions: [accel]
