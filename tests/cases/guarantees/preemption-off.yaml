# Without preemption a guarantee only decides who gets free room first.
nodes: [{name: n, resources: {cpu: 2}}]
queues: {owed: {guarantee: 100%}, other: {}}
scheduler: {preemption: false}
jobs:
  - {name: first, queue: other, tasks: [{count: 4, resources: {cpu: 1}, duration: 2m}]}
  - {name: owed, queue: owed, submit: 1s, tasks: [{count: 2, resources: {cpu: 1}}]}
expect:
  - {at: 119s, job: owed, running: 0, reason: capacity}
  - {at: 2m, job: owed, running: 2}
  - {evicted: 0}
