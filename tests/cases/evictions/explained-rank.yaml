# A higher rank displaces a lower one, and is what keeps the lower waiting.
partitions: {pool: {exclusive: false}, gold: {}, plain: {}}
nodes: [{name: n, partition: pool, resources: {gpu: 8}}]
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: pool}, {from: pool, to: gold, rank: 1}]}}}
jobs:
  - {name: plain, tasks: [{partition: plain, count: 8, resources: {gpu: 1}}]}
  - {name: gold, submit: 1m, tasks: [{partition: gold, resources: {gpu: 8}}]}
until: 1h
expect:
  - {at: 2m, job: gold, running: 1}
  - {at: 1h, job: plain, pending: 8, evicted: 8, reason: rank}
