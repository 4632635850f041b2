# Home work that could not run even with every loan back does not stop lending.
partitions: {pool: {exclusive: false}}
nodes: [{name: p, partition: pool, resources: {cpu: 4}}]
jobs:
  - {name: resident, tasks: [{partition: pool, resources: {cpu: 1}, duration: 20m}]}
  - {name: whole, submit: 1s, tasks: [{partition: pool, resources: {cpu: 4}}]}
  - {name: small, submit: 9m, tasks: [{partition: pool, resources: {cpu: 1}}]}
  - {name: guest, submit: 10m, tasks: [{count: 3, resources: {cpu: 1}}]}
expect:
  - {at: 9m, job: small, running: 0, reason: reserved}
  - {at: 11m, job: guest, borrowed: 3}
  - {at: 21m, job: whole, running: 1}
