# The first reservation is on a node whose task never ends. It goes on to the node where tasks do.
nodes: [{name: n, count: 2, resources: {cpu: 4}}]
scheduler: {reserve-after: 100s}
jobs:
  - {name: lasting, tasks: [{resources: {cpu: 1}, require: "node == n-1"}]}
  - {name: slow, tasks: [{count: 2, resources: {cpu: 1}, duration: 115s, require: "node == n-2"}]}
  - {name: large, submit: 1s, tasks: [{resources: {cpu: 4}}]}
  - {name: stream, submit: 2s, tasks: [{count: 999, resources: {cpu: 1}, duration: 30s}]}
until: 10m
expect:
  - {at: 200s, job: large, running: 0}
  - {at: 231s, job: large, nodes: [n-2]}
