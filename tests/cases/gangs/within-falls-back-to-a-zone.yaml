# The first key that can hold a gang now is the one that it keeps to.
nodes:
  - {name: a, count: 2, rack: r1, resources: {gpu: 8}, attributes: {zone: east}}
  - {name: b, count: 1, rack: r2, resources: {gpu: 8}, attributes: {zone: east}}
  - {name: c, count: 2, rack: r3, resources: {gpu: 8}, attributes: {zone: west}}
jobs:
  - {name: three, gang: true, within: [rack, zone], tasks: [{count: 3, resources: {gpu: 8}}]}
  - {name: two, submit: 1m, gang: true, within: [rack, zone], tasks: [{count: 2, resources: {gpu: 8}}]}
  - {name: four, submit: 2m, gang: true, within: [rack, zone], tasks: [{count: 4, resources: {gpu: 8}}]}
until: 1h
expect:
  - {job: three, nodes: [a-1, a-2, b-1]}
  - {job: two, nodes: [c-1, c-2]}
  - {job: four, pending: 4, reason: too-large}
