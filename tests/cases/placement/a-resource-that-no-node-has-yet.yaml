# A task waits for a resource that no node has, and keeps its place in line until one does.
nodes: [{name: a, resources: {cpu: 2}}]
jobs:
  - {name: first, tasks: [{resources: {cpu: 1, fpga: 1}}]}
  - {name: second, tasks: [{resources: {fpga: 1}}]}
  - {name: plain, tasks: [{resources: {cpu: 1}}]}
events:
  - {at: 10s, node-add: {name: b, resources: {cpu: 4, fpga: 1}}}
expect:
  - {at: 5s, job: first, reason: too-large}
  - {at: 5s, running: 1}
  - {at: 10s, job: first, nodes: [b]}
  - {at: 10s, job: second, reason: capacity}
