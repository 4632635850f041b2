# `giver` offers as much as `pool` does, so it gets four times as much there as `taker`, which came first.
partitions:
  pool: {exclusive: false}
  giver: {exclusive: false}
  taker: {}
nodes:
  - {name: a, partition: pool, resources: {gpu: 10}}
  - {name: b, partition: giver, resources: {gpu: 10}}
  - {name: c, partition: taker, resources: {gpu: 10}}
policies:
  sharing: {module: ../policy.wasm}
jobs:
  - {name: base, tasks: [{partition: giver, resources: {gpu: 10}}]}
  - {name: takes, tasks: [{count: 30, partition: taker, resources: {gpu: 1}}]}
  - {name: gives, submit: 1m, tasks: [{count: 20, partition: giver, resources: {gpu: 1}}]}
until: 5m
expect:
  - {at: 30s, job: takes, borrowed: 10}
  - {at: 5m, job: gives, borrowed: 8}
  - {at: 5m, job: takes, borrowed: 2}
