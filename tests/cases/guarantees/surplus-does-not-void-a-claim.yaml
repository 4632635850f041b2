# The second task counts on the same victim, and takes its queue beyond the guarantee. That must
# not call off the eviction to which the first is entitled.
nodes: [{name: n, resources: {cpu: 4}}]
queues: {owed: {guarantee: {cpu: 2}}, other: {}}
jobs:
  - {name: large, queue: other, tasks: [{resources: {cpu: 4}}]}
  - {name: pair, queue: owed, submit: 10s, tasks: [{count: 2, resources: {cpu: 2}}]}
expect: [{at: 25s, job: pair, running: 2}]
