# Every node has a task that never ends, so more nodes would not help the large one. After `reserve-for`
# it gives up the one node too.
nodes: [{name: n, count: 4, resources: {cpu: 4}}]
jobs:
  - {name: service, tasks: [{count: 4, resources: {cpu: 1}, require: "count(main, node) == 0"}]}
  - {name: large, submit: 1s, tasks: [{resources: {cpu: 4}}]}
  - {name: small, submit: 1h, tasks: [{count: 12, resources: {cpu: 1}}]}
expect:
  - {at: 1h, job: small, running: 9, reason: reserved}
  - {at: 1h6m, job: small, running: 12}
