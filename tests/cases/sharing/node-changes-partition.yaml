# The move evicts nothing, but what runs there is now a loan that the new owner can reclaim.
partitions: {other: {}}
nodes: [{name: n, resources: {cpu: 2}}]
jobs:
  - {name: resident, tasks: [{count: 2, resources: {cpu: 1}}]}
  - {name: owner, submit: 10m, tasks: [{partition: other, resources: {cpu: 1}}]}
events: [{at: 1m, attributes: {node: n, set: {partition: other}}}]
expect:
  - {at: 9m, running: 2, borrowed: 2, evicted: 0}
  - {at: 11m, job: owner, running: 1}
  - {at: 11m, evicted: 1}
