# Four owners fit where one loan ran, so the other loan stays.
partitions: {pool: {exclusive: false}}
nodes: [{name: p, count: 2, partition: pool, resources: {cpu: 4}}]
jobs:
  - {name: guest, tasks: [{count: 2, resources: {cpu: 4}}]}
  - {name: owner, submit: 10s, tasks: [{count: 4, partition: pool, resources: {cpu: 1}}]}
expect:
  - {at: 24s, job: owner, running: 0}
  - {at: 25s, running: 5, evicted: 1}
