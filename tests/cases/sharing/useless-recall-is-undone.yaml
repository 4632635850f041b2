# The recalled room is in two halves, which the latecomer cannot use. It is lent again, once.
partitions: {pool: {exclusive: false}, a: {}, b: {}}
nodes: [{name: p, count: 2, partition: pool, resources: {cpu: 4}}]
scheduler: {placement: spread}
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: pool}]}}}
jobs:
  - {name: early, tasks: [{count: 8, partition: a, resources: {cpu: 1}}]}
  - {name: late, submit: 1m, tasks: [{partition: b, resources: {cpu: 4}}]}
expect:
  - {at: 2m, job: early, borrowed: 8, evicted: 4}
  - {at: 1h, job: early, borrowed: 8, evicted: 4}
