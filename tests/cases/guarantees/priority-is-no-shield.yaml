# A task that got its room by priority still yields to another queue's guarantee.
nodes: [{name: n, resources: {cpu: 4}}]
queues: {a: {guarantee: 50%, preempt: true}, b: {guarantee: 50%}}
jobs:
  - {name: low, queue: a, tasks: [{resources: {cpu: 4}}]}
  - {name: high, queue: a, priority: 1, submit: 60s, tasks: [{resources: {cpu: 4}}]}
  - {name: owed, queue: b, submit: 65s, tasks: [{resources: {cpu: 2}}]}
expect: [{at: 2m, job: owed, running: 1}]
