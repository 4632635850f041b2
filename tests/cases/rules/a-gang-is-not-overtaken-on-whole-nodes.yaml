# Each node always has a short task of another borrower, until the gang has reserved them.
partitions: {lab: {exclusive: false}, red: {}, blue: {}}
nodes: [{name: n, count: 2, partition: lab, resources: {gpu: 2}}]
policies: {sharing: {module: "builtin:tenants", config: {rebalance: never, loans: [{from: lab, whole-nodes: true}]}}}
jobs:
  - {name: short, tasks: [{partition: red, count: 200, resources: {gpu: 1}, duration: 3m}]}
  - {name: shorter, tasks: [{partition: red, count: 200, resources: {gpu: 1}, duration: 130s}]}
  - {name: gang, gang: true, submit: 1m, tasks: [{partition: blue, count: 2, resources: {gpu: 1}, require: "count(main, node) == 0"}]}
until: 15m
expect:
  - {job: gang, running: 2}
  - {evicted: 0}
