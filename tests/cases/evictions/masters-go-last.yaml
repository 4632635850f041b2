# The master is the youngest, and would lose the least.
nodes: [{name: n, resources: {cpu: 4}}]
queues: {a: {}, sure: {guarantee: 50%}}
jobs:
  - {name: workers, queue: a, tasks: [{count: 3, resources: {cpu: 1}}]}
  - {name: master, queue: a, submit: 10m, tasks: [{master: true, resources: {cpu: 1}}]}
  - {name: sure, queue: sure, submit: 11m, tasks: [{count: 2, resources: {cpu: 1}}]}
until: 1h
expect:
  - {job: sure, running: 2}
  - {job: master, running: 1, evicted: 0}
