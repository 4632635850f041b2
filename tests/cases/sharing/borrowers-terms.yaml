# A borrower ignores lenders that it does not accept, and graces that are too short for it.
partitions: {brusque: {exclusive: false}, patient: {exclusive: false}, picky: {borrow-from: [brusque]}}
nodes:
  - {name: b, partition: brusque, resources: {cpu: 2}}
  - {name: p, partition: patient, resources: {cpu: 2}}
queues: {slow: {min-grace: 1m}, any: {}, fixed: {preemptible: false}}
policies:
  sharing: {module: "builtin:tenants", config: {loans: [{from: brusque, grace: 5s}, {from: patient, grace: 2m}]}}
jobs:
  - {name: slow, queue: slow, tasks: [{count: 3, resources: {cpu: 1}, duration: 10s}]}
  - {name: picky, queue: any, submit: 30s, tasks: [{count: 3, partition: picky, resources: {cpu: 1}}]}
  - {name: fixed, queue: fixed, submit: 30s, tasks: [{resources: {cpu: 1}}]}
expect:
  - {at: 5s, job: slow, running: 2, nodes: [p], reason: min-grace}
  - {at: 35s, job: picky, running: 2, nodes: [b], reason: borrow-from}
  - {at: 35s, job: fixed, running: 0, reason: no-borrow}
