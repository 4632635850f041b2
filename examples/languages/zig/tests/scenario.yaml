# The owner uses half of its GPUs when the guest arrives, so it later waits 1m for the rest, and not 100s.
partitions:
  accel: {exclusive: false}
nodes:
  - {name: a, partition: accel, resources: {gpu: 8}}
policies:
  sharing: {module: ../policy.wasm, config: {idle-seconds: 100, busy-seconds: 20}}
jobs:
  - {name: steady, tasks: [{partition: accel, resources: {gpu: 4}}]}
  - {name: guest, submit: 1m, tasks: [{resources: {gpu: 4}}]}
  - {name: owner, submit: 2m, tasks: [{partition: accel, resources: {gpu: 4}}]}
until: 4m
expect:
  - {at: 2m59s, job: guest, borrowed: 1}
  - {at: 3m, job: owner, running: 1}
