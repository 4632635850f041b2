# A cousin waits one level; a sibling borrows at once, and recalls what it needs from the cousin.
partitions: {sibling: {}, cousin: {}, stranger: {}}
nodes: [{name: n, partition: lender, resources: {cpu: 8}}]
policies:
  sharing:
    module: "builtin:hierarchy"
    config: {groups: {near: [lender, sibling], far: [cousin], all: [near, far]}}
jobs:
  - {name: stranger, tasks: [{partition: stranger, resources: {cpu: 1}}]}
  - {name: cousin, tasks: [{count: 8, partition: cousin, resources: {cpu: 1}}]}
  - {name: sibling, submit: 1m, tasks: [{count: 3, partition: sibling, resources: {cpu: 1}}]}
expect:
  - {at: 29s, job: cousin, running: 0, reason: loan-wait}
  - {at: 30s, job: cousin, borrowed: 8}
  - {at: 76s, job: sibling, borrowed: 3}
  - {at: 1h, job: cousin, borrowed: 5, evicted: 3}
  - {at: 1h, job: stranger, running: 0}
