# Borrowers split by weight, and the one that has its part is told so.
partitions: {pool: {exclusive: false}, heavy: {}, light: {}}
nodes: [{name: n, partition: pool, resources: {gpu: 8}}]
policies: {sharing: {module: "builtin:tenants", config: {weights: {heavy: 3}, loans: [{from: pool}]}}}
jobs:
  - {name: heavy, tasks: [{partition: heavy, count: 8, resources: {gpu: 1}}]}
  - {name: light, submit: 1m, tasks: [{partition: light, count: 8, resources: {gpu: 1}}]}
until: 1h
expect:
  - {at: 1h, job: heavy, running: 6, evicted: 2}
  - {at: 1h, job: light, running: 2, evicted: 0, reason: weight}
