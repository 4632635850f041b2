partitions: {lab: {}}
nodes: [{name: n, partition: lab, resources: {gpu: 8}}]
jobs:
  - {name: short, time-limit: 90m, tasks: [&task {resources: {gpu: 1}}]}
  - {name: resumable, tags: [resumable], tasks: [*task]}
  - {name: adas, user: ada, time-limit: 3h, tasks: [*task]}
  - {name: long, user: bob, time-limit: 3h, tasks: [*task]}
  - {name: open-ended, tasks: [*task]}
until: 10m
expect:
  - {at: 10m, job: short, borrowed: 1}
  - {at: 10m, job: resumable, borrowed: 1}
  - {at: 10m, job: adas, borrowed: 1}
  - {at: 10m, job: long, pending: 1}
  - {at: 10m, job: open-ended, pending: 1}
