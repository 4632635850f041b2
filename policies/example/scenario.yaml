nodes: [{name: a, partition: accel, resources: {gpu: 8}}]
policies:
  sharing: {module: policy.wasm, config: {grace: 10s}}
jobs:
  - {name: guest, tasks: [{count: 8, resources: {gpu: 1}}]}
  - {name: owner, submit: 1m, tasks: [{partition: accel, resources: {gpu: 4}}]}
expect:
  - {at: 30s, job: guest, borrowed: 4}
  - {at: 70s, job: guest, borrowed: 2, evicted: 2}
