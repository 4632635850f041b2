# `long` holds the reservation of `whole` up for two days. The owner's small task does not wait that
# long behind guests, and `whole` still starts when `long` ends.
partitions: {pool: {exclusive: false}}
nodes: [{name: n, partition: pool, resources: {gpu: 8}}]
jobs:
  - {name: long, tasks: [{partition: pool, resources: {gpu: 1}, duration: 2d}]}
  - {name: whole, submit: 1m, tasks: [{partition: pool, resources: {gpu: 8}}]}
  - {name: guest, submit: 10m, tasks: [{count: 7, resources: {gpu: 1}}]}
  - {name: small, submit: 20m, tasks: [{partition: pool, resources: {gpu: 1}, duration: 30m}]}
until: 3d
expect:
  - {at: 1h, job: small, running: 0}
  - {at: 2h, job: small, finished: 1}
  - {at: 48h1m, job: whole, running: 1}
