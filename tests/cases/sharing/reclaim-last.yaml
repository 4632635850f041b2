# An owner borrows while a lender is idle, and evicts only for the rest. `b` keeps the default order.
partitions:
  a: {exclusive: false}
  b: {exclusive: false, reclaim: first}
  c: {exclusive: false}
nodes:
  - {name: a, partition: a, resources: {cpu: 4}}
  - {name: b, partition: b, resources: {cpu: 4}}
  - {name: c, partition: c, resources: {cpu: 3}}
policies: {sharing: {module: builtin:tenants, config: {loans: [{from: "*", grace: 0s}]}}}
scheduler: {reclaim: last}
jobs:
  - {name: guest, tasks: [{count: 8, resources: {cpu: 1}, avoid: {nodes: c}}]}
  - {name: of-b, submit: 10s, tasks: [{partition: b, resources: {cpu: 1}}]}
  - {name: stays-home, submit: 20s, tasks: [{partition: a, resources: {cpu: 1}, borrow: false}]}
  - {name: of-a, submit: 30s, tasks: [{partition: a, count: 3, resources: {cpu: 1}}]}
  - {name: of-c, submit: 30s, tasks: [{partition: c, resources: {cpu: 1}}]}
expect:
  - {at: 10s, job: of-b, nodes: [b]}
  - {at: 20s, job: stays-home, nodes: [a]}
  - {at: 30s, job: of-c, nodes: [c]}
  - {at: 30s, job: of-a, running: 3, borrowed: 2, evicted: 0}
  - {at: 30s, job: guest, evicted: 3}
