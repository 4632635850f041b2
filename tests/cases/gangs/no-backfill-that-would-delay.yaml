# The gang can start at 50m, so reserved room goes only to work that is sure to be gone by then.
nodes: [{name: n, count: 2, resources: {gpu: 8}}]
jobs:
  - {name: blocker, time-limit: 50m, tasks: [{resources: {gpu: 8}, duration: 49m}]}
  - {name: g, submit: 1m, gang: true, tasks: [{count: 2, resources: {gpu: 8}, duration: 1h}]}
  - {name: fits, submit: 10m, time-limit: 39m, tasks: [{resources: {gpu: 1}, duration: 38m}]}
  - {name: late, submit: 10m, time-limit: 41m, tasks: [{resources: {gpu: 1}, duration: 1m}]}
  - {name: open, submit: 10m, tasks: [{resources: {gpu: 1}, duration: 1m}]}
until: 3h
expect:
  - {at: 11m, job: fits, running: 1}
  - {at: 11m, job: late, pending: 1, reason: reserved}
  - {at: 11m, job: open, pending: 1, reason: reserved}
  - {at: 49m, job: g, running: 2}
