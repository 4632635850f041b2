# The loan beside the owner's task is recalled, and those that are alone stay.
partitions: {lab: {exclusive: false}}
nodes: [{name: n, count: 2, partition: lab, resources: {gpu: 4}}]
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: lab}]}}}
jobs:
  - {name: owner, tasks: [{partition: lab, resources: {gpu: 2}, require: "node == n-1"}]}
  - {name: guest, submit: 1s, tasks: [{count: 3, resources: {gpu: 2}}]}
events: [{at: 5m, policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: lab, whole-nodes: true}]}}}}]
until: 10m
expect:
  - {at: 4m, job: guest, nodes: [n-1, n-2]}
  - {job: guest, running: 2, evicted: 1, nodes: [n-2]}
  - {job: owner, running: 1, evicted: 0}
