# What runs stays, and nothing starts.
nodes: [{name: n, resources: {cpu: 4}}]
jobs:
  - {name: old, tasks: [{resources: {cpu: 1}}]}
  - {name: new, submit: 20m, time-limit: 1m, tasks: [{resources: {cpu: 1}, duration: 30s}]}
events: [{at: 10m, node-drain: n}, {at: 2h, node-up: n}]
until: 3h
expect:
  - {at: 1h, running: 1, pending: 1, evicted: 0}
  - {at: 3h, job: new, finished: 1}
