# A gang starts partly at home and partly on a loan, and is evicted whole.
partitions: {pool: {exclusive: false}}
nodes:
  - {name: d, resources: {cpu: 2}}
  - {name: p, partition: pool, resources: {cpu: 2}}
jobs:
  - {name: gang, gang: true, tasks: [{count: 4, resources: {cpu: 1}}]}
  - {name: owner, submit: 1m, tasks: [{partition: pool, resources: {cpu: 1}}]}
expect:
  - {at: 4s, job: gang, running: 0, reason: gang}
  - {at: 5s, job: gang, running: 4, borrowed: 2}
  - {at: 75s, job: gang, running: 0, evicted: 4}
  - {at: 75s, job: owner, running: 1}
