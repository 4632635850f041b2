# Small tasks overtake the large one until `reserve-after`. It reserves the node where tasks end, not
# the one with a lasting task, and the task that no node could hold reserves nothing.
nodes: [{name: n, count: 2, resources: {cpu: 4}}]
scheduler: {reserve-after: 100s}
jobs:
  - {name: lasting, tasks: [{resources: {cpu: 1}, require: "node == n-1"}]}
  - {name: offset, tasks: [{resources: {cpu: 1}, duration: 15s, require: "node == n-2"}]}
  - {name: giant, tasks: [{resources: {cpu: 5}}]}
  - {name: large, submit: 1s, tasks: [{resources: {cpu: 4}}]}
  - {name: stream, submit: 2s, tasks: [{count: 999, resources: {cpu: 1}, duration: 30s}]}
until: 10m
expect:
  - {at: 100s, job: stream, running: 7}
  - {at: 100s, job: large, running: 0}
  - {at: 131s, job: large, nodes: [n-2]}
  - {at: 10m, job: stream, running: 3}
