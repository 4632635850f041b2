# The weight is named although `rebalance` would protect these loans too.
partitions: {pool: {exclusive: false}, one: {}, other: {}}
nodes: [{name: n, partition: pool, resources: {gpu: 8}}]
policies: {sharing: {module: "builtin:tenants", config: {rebalance: 10m, loans: [{from: pool}]}}}
jobs:
  - {name: one, tasks: [{partition: one, count: 8, resources: {gpu: 1}}]}
  - {name: other, tasks: [{partition: other, count: 8, resources: {gpu: 1}}]}
until: 1h
expect:
  - {at: 1h, job: one, running: 4, evicted: 0, reason: weight}
