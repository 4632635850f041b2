# Raising one's own priorities is no shield: between queues the work lost decides.
partitions: {pool: {exclusive: false}}
nodes: [{name: n, count: 2, partition: pool, resources: {gpu: 8}}]
queues: {modest: {}, boastful: {}, owners: {}}
jobs:
  - {name: old, queue: modest, tasks: [{resources: {gpu: 8}}]}
  - {name: young, queue: boastful, priority: 1000, submit: 47h, tasks: [{resources: {gpu: 8}}]}
  - {name: owner, queue: owners, submit: 48h, tasks: [{partition: pool, resources: {gpu: 8}}]}
until: 49h
expect:
  - {at: 49h, job: young, evicted: 1}
  - {at: 49h, job: old, evicted: 0}
