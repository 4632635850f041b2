# Neither a guarantee nor a priority takes what is not preemptible. Of the rest, the lowest goes.
nodes: [{name: n, resources: {cpu: 3}}]
queues: {default: {preempt: true}}
jobs:
  - {name: fixed, tasks: [{resources: {cpu: 1}, preemptible: false}]}
  - {name: low, priority: 1, tasks: [{resources: {cpu: 1}}]}
  - {name: middle, priority: 2, submit: 1s, tasks: [{resources: {cpu: 1}}]}
  - {name: whole, priority: 9, submit: 10s, tasks: [{resources: {cpu: 3}}]}
  - {name: high, priority: 9, submit: 1m, tasks: [{resources: {cpu: 1}}]}
expect:
  - {at: 59s, evicted: 0}
  - {at: 2m, job: low, evicted: 1}
  - {at: 2m, evicted: 1}
