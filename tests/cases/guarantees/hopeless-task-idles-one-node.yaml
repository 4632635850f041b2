# Every node has a task that never ends, so more nodes would not help the large one.
nodes: [{name: n, count: 4, resources: {cpu: 4}}]
jobs:
  - {name: service, tasks: [{count: 4, resources: {cpu: 1}, require: "count(main, node) == 0"}]}
  - {name: large, submit: 1s, tasks: [{resources: {cpu: 4}}]}
  - {name: small, submit: 2h, tasks: [{count: 12, resources: {cpu: 1}}]}
expect: [{at: 2h, job: small, running: 9, reason: reserved}]
