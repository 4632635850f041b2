# It starts with three of four, grows, outlives the loss of two nodes, and stops at the third.
nodes: [{name: n, count: 4, resources: {gpu: 8}}]
jobs:
  - {name: first, tasks: [{resources: {gpu: 8}, duration: 1h}]}
  - {name: g, submit: 1m, gang: true, tasks: [{count: 4, min-count: 2, resources: {gpu: 8}}]}
events:
  - {at: 2h, node-down: n-1}
  - {at: 2h, node-down: n-2}
  - {at: 3h, node-down: n-3}
  - {at: 4h, node-up: n-1}
until: 5h
expect:
  - {at: 2m, job: g, running: 3, pending: 1}
  - {at: 1h, job: g, running: 4}
  - {at: 2h, job: g, running: 2, lost: 2, evicted: 0}
  - {at: 3h, job: g, running: 0, lost: 3, evicted: 1}
  - {at: 4h, job: g, running: 2}
