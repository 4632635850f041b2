# The owner gets room during the grace, and a second owner is cancelled, so no loan is evicted.
partitions: {pool: {exclusive: false}}
nodes: [{name: p, count: 2, partition: pool, resources: {cpu: 4}}]
jobs:
  - {name: brief, tasks: [{partition: pool, resources: {cpu: 4}, duration: 20s}]}
  - {name: guest, tasks: [{resources: {cpu: 4}}]}
  - {name: owner, submit: 10s, tasks: [{partition: pool, resources: {cpu: 4}}]}
  - {name: fickle, submit: 30s, tasks: [{partition: pool, resources: {cpu: 4}}]}
events: [{at: 35s, cancel: fickle}]
expect:
  - {at: 15s, job: owner, reason: awaiting-eviction}
  - {at: 20s, job: owner, running: 1}
  - {at: 10m, evicted: 0, borrowed: 1}
