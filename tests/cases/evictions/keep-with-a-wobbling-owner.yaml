# The owner's use rises and falls every five minutes. Once that has cost loans twice, its peak is held.
partitions: {pool: {exclusive: false}}
nodes: [{name: n, partition: pool, resources: {gpu: 8}}]
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: pool, keep: {gpu: 2}}]}}}
jobs:
  - {name: guest, tasks: [{count: 6, resources: {gpu: 1}, duration: 10h}]}
  - {name: owner-10, submit: 10m, tasks: [{partition: pool, resources: {gpu: 2}, duration: 5m}]}
  - {name: owner-20, submit: 20m, tasks: [{partition: pool, resources: {gpu: 2}, duration: 5m}]}
  - {name: owner-30, submit: 30m, tasks: [{partition: pool, resources: {gpu: 2}, duration: 5m}]}
  - {name: owner-40, submit: 40m, tasks: [{partition: pool, resources: {gpu: 2}, duration: 5m}]}
  - {name: owner-50, submit: 50m, tasks: [{partition: pool, resources: {gpu: 2}, duration: 5m}]}
  - {name: owner-60, submit: 60m, tasks: [{partition: pool, resources: {gpu: 2}, duration: 5m}]}
  - {name: owner-70, submit: 70m, tasks: [{partition: pool, resources: {gpu: 2}, duration: 5m}]}
  - {name: owner-80, submit: 80m, tasks: [{partition: pool, resources: {gpu: 2}, duration: 5m}]}
until: 3h
expect:
  - {at: 84m, job: guest, running: 4, evicted: 4}
  - {at: 3h, job: guest, running: 6, evicted: 4}
