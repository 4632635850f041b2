# Siblings split by weight, also long after `reserve-after`. A `fair` leaf splits between its jobs.
nodes: [{name: n, resources: {cpu: 8}}]
queues: {heavy: {weight: 3, order: fair}, light: {}}
jobs:
  - {name: first, queue: light, tasks: [{count: 99, resources: {cpu: 1}, duration: 10m}]}
  - {name: second, queue: light, tasks: [{count: 99, resources: {cpu: 1}, duration: 10m}]}
  - {name: urgent, queue: light, submit: 55m, priority: 1, tasks: [{resources: {cpu: 1}}]}
  - {name: x, queue: heavy, tasks: [{count: 99, resources: {cpu: 1}, duration: 10m}]}
  - {name: y, queue: heavy, tasks: [{count: 99, resources: {cpu: 1}, duration: 10m}]}
until: 1h
expect:
  - {at: 45m, job: first, running: 2}
  - {at: 45m, job: second, running: 0}
  - {at: 45m, job: x, running: 3}
  - {at: 45m, job: y, running: 3}
  - {at: 1h, job: urgent, running: 1, evicted: 0}
