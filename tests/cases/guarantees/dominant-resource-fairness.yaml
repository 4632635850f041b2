# The example of Ghodsi et al. (NSDI 2011): both queues end with a dominant share of two thirds.
nodes: [{name: n, resources: {cpu: 9, memory: 18Gi}}]
queues: {a: {}, b: {}}
jobs:
  - {name: a, queue: a, tasks: [{count: 9, resources: {cpu: 1, memory: 4Gi}}]}
  - {name: b, queue: b, tasks: [{count: 9, resources: {cpu: 3, memory: 1Gi}}]}
expect:
  - {job: a, running: 3}
  - {job: b, running: 2}
