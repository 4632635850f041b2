# The node has room, but small tasks would use up the grant for ever.
partitions: {pool: {exclusive: false}}
nodes: [{name: n, partition: pool, resources: {cpu: 8}}]
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: pool, max: 25%}]}}}
jobs:
  - {name: first, tasks: [{resources: {cpu: 1}, duration: 90s}]}
  - {name: large, submit: 10s, tasks: [{resources: {cpu: 2}, duration: 1m}]}
  - {name: stream, submit: 20s, tasks: [{count: 1000, resources: {cpu: 1}, duration: 1m}]}
until: 20m
expect:
  - {job: large, finished: 1}
