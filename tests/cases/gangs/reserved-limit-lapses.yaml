# Room under a limit is given back after `reserve-for`, as room on a node is.
nodes: [{name: n, resources: {cpu: 16}}]
queues: {default: {limit: {cpu: 4}}}
scheduler: {reserve-for: 30m}
jobs:
  - {name: blocker, tasks: [{resources: {cpu: 1}, duration: 5h}]}
  - {name: large, submit: 1m, tasks: [{resources: {cpu: 4}, duration: 1h}]}
  - {name: stream, submit: 10m, tasks: [{count: 1000, resources: {cpu: 1}, duration: 7m}]}
until: 6h
expect:
  - {at: 20m, job: stream, running: 0, reason: reserved}
  - {at: 40m, job: stream, running: 3}
  - {at: 4h, job: stream, running: 3}
  - {at: 5h10m, job: large, running: 1}
