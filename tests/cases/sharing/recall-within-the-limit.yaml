# The latecomer's queue may use one processor, so one loan is recalled and not half of them.
partitions: {pool: {exclusive: false}, a: {}, b: {}}
nodes: [{name: p, partition: pool, resources: {cpu: 8}}]
queues: {default: {}, small: {limit: {cpu: 1}}}
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: pool}]}}}
jobs:
  - {name: early, tasks: [{count: 8, partition: a, resources: {cpu: 1}}]}
  - {name: late, queue: small, submit: 1m, tasks: [{count: 8, partition: b, resources: {cpu: 1}}]}
expect: [{at: 1h, borrowed: 8, evicted: 1}]
