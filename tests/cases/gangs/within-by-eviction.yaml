# The gang takes the rack where the least is lost, and evicts nothing in the other.
nodes:
  - {name: a, count: 2, rack: r1, resources: {gpu: 8}}
  - {name: b, count: 2, rack: r2, resources: {gpu: 8}}
queues: {default: {preempt: true}}
jobs:
  - {name: many, tasks: [{count: 12, resources: {gpu: 1}, require: rack == r1}]}
  - {name: few, tasks: [{count: 2, resources: {gpu: 1}, require: rack == r2}]}
  - {name: g, submit: 10m, priority: 1, gang: true, within: rack, tasks: [{count: 2, resources: {gpu: 8}}]}
until: 1h
expect:
  - {job: g, nodes: [b-1, b-2]}
  - {job: many, evicted: 0}
  - {job: few, evicted: 2}
