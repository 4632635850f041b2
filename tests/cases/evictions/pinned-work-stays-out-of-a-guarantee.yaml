# Unpreemptible tasks start only in the half that is not `team`'s, though all is idle.
nodes: [{name: n, count: 2, resources: {gpu: 4}}]
queues: {other: {}, team: {guarantee: 50%}}
jobs:
  - {name: pinned, queue: other, tasks: [{count: 8, preemptible: false, resources: {gpu: 1}}]}
expect:
  - {at: 1m, job: pinned, running: 4, reason: guaranteed-to-others}
