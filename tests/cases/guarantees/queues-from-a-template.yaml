# Each user's queue is made on demand. Those that have jobs divide their parent's guarantee.
scheduler: {guarantees: yarn}
nodes: [{name: n, resources: {cpu: 12}}]
queues:
  default: {}
  home: {guarantee: 100%, template: {guarantee: 1w, limit: 75%}}
queue-mappings: [{queue: "home.%user"}]
jobs:
  - {name: ann, user: ann, tasks: [{count: 12, resources: {cpu: 1}}]}
  - {name: bob, user: bob, submit: 10m, tasks: [{count: 12, resources: {cpu: 1}}]}
  - {name: cy, queue: home.cy, submit: 20m, tasks: [{count: 12, resources: {cpu: 1}}]}
events: [{at: 30m, cancel: ann}]
until: 1h
expect:
  - {at: 5m, job: ann, running: 9, reason: queue-limit}
  - {at: 15m, job: bob, running: 6}
  - {at: 25m, job: cy, running: 4}
  - {at: 35m, job: cy, running: 6}
