# A guest borrows idle GPUs, and gives some back when their owner starts work.
partitions:
  accel: {exclusive: false}
nodes:
  - {name: a, partition: accel, resources: {gpu: 8}}
policies:
  sharing: {module: ../policy.wasm, config: {keep-percent: 25, grace: 10s}}
jobs:
  - {name: guest, tasks: [{count: 8, resources: {gpu: 1}}]}
  - {name: owner, submit: 1m, tasks: [{partition: accel, resources: {gpu: 2}}]}
until: 2m
expect:
  - {at: 30s, job: guest, borrowed: 6}
  - {at: 1m, job: owner, running: 1}
  - {at: 90s, job: guest, borrowed: 4, evicted: 2}
