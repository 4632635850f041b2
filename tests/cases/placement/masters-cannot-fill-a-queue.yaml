# Masters have a quarter of `a`'s limit, and half of the partition over all queues. The first of a queue
# with a guarantee starts all the same.
nodes: [{name: n, resources: {cpu: 16}}]
queues:
  a: {limit: 50%, master-limit: 25%}
  b: {}
  sure: {guarantee: 25%}
jobs:
  - {name: a1, queue: a, tasks: [{master: true, resources: {cpu: 2}, duration: 10m}]}
  - {name: a2, queue: a, submit: 1m, tasks: [{master: true, resources: {cpu: 1}}]}
  - {name: b, queue: b, submit: 2m, tasks: [{master: true, count: 4, resources: {cpu: 2}}]}
  - {name: sure, queue: sure, submit: 3m, tasks: [{master: true, count: 2, resources: {cpu: 1}}]}
  - {name: work, queue: a, submit: 4m, tasks: [{count: 5, resources: {cpu: 1}}]}
until: 1h
expect:
  - {at: 5m, job: a2, pending: 1, reason: master-limit}
  - {at: 5m, job: b, running: 3, reason: master-limit}
  - {at: 5m, job: sure, running: 1, reason: master-limit}
  - {at: 5m, job: work, running: 5}
  - {at: 11m, job: sure, running: 2}
