partitions: {lab: {exclusive: false}}
nodes: [{name: n, partition: lab, resources: {gpu: 8}}]
queues: {research: {queues: {vision: {}}}, adhoc: {}}
policies:
  sharing: {module: "builtin:tenants", config: {loans: [{from: lab, jobs: "queue == research || (checkpoint <= 1h && !gang)"}]}}
jobs:
  - {name: vision, queue: research.vision, tasks: [{resources: {gpu: 1}}]}
  - {name: saves, queue: adhoc, checkpoint: 30m, tasks: [{resources: {gpu: 1}}]}
  - {name: seldom, queue: adhoc, checkpoint: 2h, tasks: [{resources: {gpu: 1}}]}
  - {name: never, queue: adhoc, tasks: [{resources: {gpu: 1}}]}
  - {name: gang, queue: adhoc, checkpoint: 30m, gang: true, tasks: [{count: 2, resources: {gpu: 1}}]}
until: 1m
expect:
  - {running: 2}
  - {job: vision, running: 1}
  - {job: saves, running: 1}
  - {job: never, reason: not-lent}
