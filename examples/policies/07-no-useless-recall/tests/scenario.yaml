# Serving outranks the guest. Three of its jobs could not run in the lab even if that were empty.
partitions: {lab: {}, serving: {}}
nodes: [{name: n, count: 2, partition: lab, resources: {gpu: 4}}]
jobs:
  - {name: guest, tasks: [{count: 8, resources: {gpu: 1}}]}
  - {name: too-wide, submit: 5m, tasks: [{partition: serving, resources: {gpu: 6}}]}
  - {name: too-many, submit: 5m, gang: true, tasks: [{partition: serving, count: 3, resources: {gpu: 3}}]}
  - {name: elsewhere, submit: 5m, tasks: [{partition: serving, resources: {gpu: 1}, require: node != n-1 && node != n-2}]}
  - {name: fits, submit: 20m, tasks: [{partition: serving, resources: {gpu: 2}}]}
until: 30m
expect:
  - {at: 19m, job: guest, borrowed: 8, evicted: 0}
  - {at: 30m, job: fits, borrowed: 1}
  - {at: 30m, job: guest, borrowed: 6, evicted: 2}
