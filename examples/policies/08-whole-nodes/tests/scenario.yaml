# The owner and one guest have a node each, with room to spare. A second guest must still wait.
partitions: {lab: {}, ads: {}}
nodes: [{name: n, count: 2, partition: lab, resources: {gpu: 8}}]
jobs:
  - {name: owner, tasks: [{partition: lab, resources: {gpu: 6}, require: node == n-1}]}
  - {name: guest, submit: 10s, tasks: [{count: 2, resources: {gpu: 1}}]}
  - {name: other-guest, submit: 1m, tasks: [{partition: ads, resources: {gpu: 1}}]}
  - {name: more, submit: 10m, tasks: [{partition: lab, resources: {gpu: 4}}]}
until: 15m
expect:
  - {at: 5m, job: guest, borrowed: 2, nodes: [n-2]}
  - {at: 5m, job: other-guest, pending: 1}
  - {at: 11m, job: more, running: 1, nodes: [n-2]}
  - {at: 11m, job: guest, running: 0, evicted: 2}
