# The sibling takes one node from the cousin. Its task that fits nowhere takes nothing.
partitions: {lab: {}, sibling: {}, cousin: {}}
nodes: [{name: n, count: 2, partition: lab, resources: {gpu: 8}}]
policies:
  sharing: {module: "builtin:hierarchy", config: {groups: {near: [lab, sibling], all: [near, cousin]}}}
jobs:
  - {name: cousin, tasks: [{partition: cousin, count: 16, resources: {gpu: 1}}]}
  - {name: too-large, submit: 5m, tasks: [{partition: sibling, resources: {gpu: 12}}]}
  - {name: sibling, submit: 10m, tasks: [{partition: sibling, resources: {gpu: 8}}]}
until: 1h
expect:
  - {at: 9m, job: cousin, running: 16, evicted: 0}
  - {at: 1h, job: sibling, running: 1}
  - {at: 1h, job: cousin, running: 8, evicted: 8}
