# `early` has borrowed everything for a day. `late` gets more than half at first, and half in the end.
partitions: {pool: {exclusive: false}, early: {}, late: {}}
nodes: [{name: n, partition: pool, resources: {gpu: 12}}]
policies: {sharing: {module: "builtin:tenants", config: {half-life: 12h, loans: [{from: pool}]}}}
jobs:
  - {name: early, tasks: [{partition: early, count: 12, resources: {gpu: 1}}]}
  - {name: late, submit: 24h, tasks: [{partition: late, count: 12, resources: {gpu: 1}}]}
until: 10d
expect:
  - {at: 25h, job: late, running: 8}
  - {at: 10d, job: late, running: 6}
