# Half a gang is of no use to either borrower, so the one that runs keeps the room.
partitions: {pool: {exclusive: false}, a: {}, b: {}}
nodes: [{name: p, partition: pool, resources: {cpu: 4}}]
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: pool}]}}}
jobs:
  - {name: first, gang: true, tasks: [{count: 4, partition: a, resources: {cpu: 1}}]}
  - {name: second, gang: true, submit: 1m, tasks: [{count: 4, partition: b, resources: {cpu: 1}}]}
expect: [{at: 1h, job: first, running: 4, evicted: 0}]
