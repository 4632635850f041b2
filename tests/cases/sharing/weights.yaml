# A latecomer with three times the weight gets three quarters, and then all is still.
partitions: {pool: {exclusive: false}, a: {}, b: {}}
nodes: [{name: p, partition: pool, resources: {gpu: 8}}]
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: pool}], weights: {b: 3}}}}
jobs:
  - {name: early, tasks: [{count: 20, partition: a, resources: {gpu: 1}}]}
  - {name: late, submit: 1m, tasks: [{count: 20, partition: b, resources: {gpu: 1}}]}
expect:
  - {at: 59s, job: early, borrowed: 8}
  - {at: 76s, job: late, borrowed: 6}
  - {at: 1h, job: early, borrowed: 2, evicted: 6}
