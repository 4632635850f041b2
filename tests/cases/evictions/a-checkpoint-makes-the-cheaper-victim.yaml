# Two days of work that was saved a minute ago lose less than an unsaved hour.
partitions: {pool: {exclusive: false}}
nodes: [{name: n, count: 2, partition: pool, resources: {gpu: 8}}]
jobs:
  - {name: saved, checkpoint: 1h, tasks: [{resources: {gpu: 8}}]}
  - {name: unsaved, submit: 47h, tasks: [{resources: {gpu: 8}}]}
  - {name: owner, submit: 48h1m, tasks: [{partition: pool, resources: {gpu: 8}}]}
until: 49h
expect:
  - {at: 49h, job: saved, evicted: 1}
  - {at: 49h, job: unsaved, evicted: 0}
