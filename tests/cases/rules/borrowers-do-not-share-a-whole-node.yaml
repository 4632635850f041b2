# A borrower of a higher rank clears a whole node, and only one.
partitions: {lab: {exclusive: false}, red: {}, blue: {}}
nodes: [{name: n, count: 2, partition: lab, resources: {gpu: 4}}]
policies:
  sharing:
    module: builtin:tenants
    config: {loans: [{from: lab, to: red, whole-nodes: true}, {from: lab, to: blue, whole-nodes: true, rank: 1}]}
jobs:
  - {name: red, tasks: [{partition: red, count: 6, resources: {gpu: 1}}]}
  - {name: blue, submit: 10m, tasks: [{partition: blue, resources: {gpu: 1}}]}
until: 20m
expect:
  - {at: 10m, job: blue, running: 0}
  - {job: blue, running: 1, nodes: [n-2]}
  - {job: red, running: 4, evicted: 2, nodes: [n-1]}
