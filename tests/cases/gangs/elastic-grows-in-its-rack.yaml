# What joins a gang keeps to the rack in which the gang runs.
nodes:
  - {name: a, count: 3, rack: r1, resources: {gpu: 8}}
  - {name: b, rack: r2, resources: {gpu: 8}}
jobs:
  - {name: first, tasks: [{resources: {gpu: 8}, require: rack == r1, duration: 1h}]}
  - {name: g, submit: 1m, gang: true, within: rack, tasks: [{count: 3, min-count: 2, resources: {gpu: 8}}]}
until: 2h
expect:
  - {at: 30m, job: g, running: 2, pending: 1}
  - {at: 1h, job: g, nodes: [a-1, a-2, a-3]}
