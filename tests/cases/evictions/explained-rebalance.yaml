# Only the loans that have a recent checkpoint may be rebalanced.
partitions: {pool: {exclusive: false}, early: {}, late: {}}
nodes: [{name: n, partition: pool, resources: {gpu: 8}}]
policies: {sharing: {module: "builtin:tenants", config: {rebalance: 10m, loans: [{from: pool}]}}}
jobs:
  - {name: unsaved, tasks: [{partition: early, count: 7, resources: {gpu: 1}}]}
  - {name: saved, checkpoint: 1h, tasks: [{partition: early, resources: {gpu: 1}}]}
  - {name: late, submit: 2h30m, tasks: [{partition: late, count: 4, resources: {gpu: 1}}]}
until: 5h
expect:
  - {at: 2h50m, job: late, running: 0, reason: rebalance}
  - {at: 3h1m, job: late, running: 1}
  - {at: 5h, job: unsaved, evicted: 0}
