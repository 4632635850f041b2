# The same when it is the queue's limit that the small tasks keep full.
nodes: [{name: n, resources: {cpu: 64}}]
queues: {default: {limit: {cpu: 4}}}
scheduler: {reserve-after: 100s}
jobs:
  - {name: offset, tasks: [{resources: {cpu: 1}, duration: 15s}]}
  - {name: large, submit: 1s, tasks: [{resources: {cpu: 4}}]}
  - {name: stream, submit: 2s, tasks: [{count: 999, resources: {cpu: 1}, duration: 30s}]}
until: 5m
expect:
  - {at: 100s, job: large, running: 0, reason: queue-limit}
  - {at: 131s, job: large, running: 1}
