# The lender has room for both gangs, but its old nodes hold only the smaller.
partitions: {lab: {exclusive: false}}
nodes:
  - {name: old, count: 2, partition: lab, resources: {gpu: 8}, attributes: {model: V100}}
  - {name: new, count: 4, partition: lab, resources: {gpu: 8}, attributes: {model: H100}}
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: lab, nodes: "model != H100"}]}}}
jobs:
  - {name: large, gang: true, tasks: [{count: 3, resources: {gpu: 8}}]}
  - {name: small, gang: true, submit: 20m, tasks: [{count: 2, resources: {gpu: 8}}]}
until: 30m
expect:
  - {job: large, running: 0}
  - {at: 20m, job: small, nodes: [old-1, old-2]}
