# One rack holds the gang only with a neighbour's node, and it takes no idle node of its own elsewhere.
partitions: {a: {}, pool: {exclusive: false}}
nodes:
  - {name: own, partition: a, rack: r1, resources: {gpu: 8}}
  - {name: far, partition: a, rack: r2, resources: {gpu: 8}}
  - {name: lent, partition: pool, rack: r1, resources: {gpu: 8}}
  - {name: other, partition: pool, rack: r3, resources: {gpu: 8}}
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: pool}]}}}
jobs:
  - {name: g, gang: true, within: rack, tasks: [{partition: a, count: 2, resources: {gpu: 8}}]}
until: 1m
expect:
  - {job: g, nodes: [lent, own], borrowed: 1}
