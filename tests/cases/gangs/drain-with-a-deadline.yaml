# Only work that ends in time starts before the deadline, and the rest is evicted at it.
nodes: [{name: n, resources: {cpu: 4}}]
jobs:
  - {name: old, tasks: [{resources: {cpu: 1}, preemptible: false}]}
  - {name: brief, submit: 20m, time-limit: 30m, tasks: [{resources: {cpu: 1}, duration: 25m}]}
  - {name: long, submit: 20m, time-limit: 41m, tasks: [{resources: {cpu: 1}, duration: 5m}]}
  - {name: open, submit: 20m, tasks: [{resources: {cpu: 1}, duration: 5m}]}
events:
  - {at: 10m, node-drain: {node: n, deadline: 1h}}
  - {at: 2h, node-up: n}
until: 3h
expect:
  - {at: 21m, job: brief, running: 1}
  - {at: 21m, job: long, pending: 1, reason: node-draining}
  - {at: 59m, running: 1, finished: 1, pending: 2, evicted: 0}
  - {at: 1h, job: old, running: 0, evicted: 1}
  - {at: 3h, running: 1, finished: 3}
