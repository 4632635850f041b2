# The owner comes while one borrower displaces another. It starts when that grace ends.
partitions: {pool: {exclusive: false}, gold: {}, plain: {}}
nodes: [{name: n, partition: pool, resources: {gpu: 8}}]
policies:
  sharing:
    module: builtin:tenants
    config: {loans: [{from: pool, to: plain, grace: 5m}, {from: pool, to: gold, rank: 1, grace: 5m}]}
jobs:
  - {name: plain, tasks: [{partition: plain, resources: {gpu: 8}}]}
  - {name: gold, submit: 1m, tasks: [{partition: gold, resources: {gpu: 8}}]}
  - {name: owner, submit: 2m, tasks: [{partition: pool, resources: {gpu: 8}}]}
until: 1h
expect:
  - {at: 6m, job: owner, running: 1}
  - {at: 1h, job: gold, running: 0, evicted: 0}
