# It holds a guarantee up, which `explain` says, but not the owner of a lent node.
partitions: {pool: {exclusive: false}}
nodes:
  - {name: home, resources: {gpu: 8}}
  - {name: lent, partition: pool, resources: {gpu: 8}}
queues: {batch: {min-runtime: 1h}, team: {guarantee: 100%}}
jobs:
  - {name: batch, queue: batch, tasks: [{count: 2, resources: {gpu: 8}}]}
  - {name: owner, queue: team, submit: 1m, tasks: [{partition: pool, resources: {gpu: 8}}]}
  - {name: claim, queue: team, submit: 5m, tasks: [{resources: {gpu: 8}}]}
until: 2h
expect:
  - {at: 2m, job: owner, running: 1}
  - {at: 30m, job: claim, running: 0, reason: min-runtime}
  - {at: 61m, job: claim, running: 1}
