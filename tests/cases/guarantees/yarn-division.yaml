# `fixed` has its 4 first, `half` half of the other 8, and the weights 1 and 3 of the last 4.
scheduler: {guarantees: yarn}
nodes: [{name: n, count: 3, resources: {cpu: 4}}]
queues:
  fixed: {guarantee: {cpu: 4}, user-limit: 0.5x}
  half: {guarantee: 50%, user-limit: 1x}
  light: {guarantee: 1w, user-limit: 1x}
  heavy: {guarantee: {cpu: 3w}, user-limit: 1x}
groups: {ann: [staff, heavy]}
queue-mappings: [{user: bob, queue: half, override: true}, {queue: "%secondary_group"}]
jobs:
  - {name: a, queue: fixed, tasks: [{count: 9, resources: {cpu: 1}}]}
  - {name: b, queue: light, user: bob, tasks: [{count: 9, resources: {cpu: 1}}]}
  - {name: c, queue: light, user: ann, tasks: [{count: 9, resources: {cpu: 1}}]}
  - {name: d, user: ann, tasks: [{count: 9, resources: {cpu: 1}}]}
expect:
  - {job: a, running: 2, reason: user-limit}
  - {job: b, running: 4}
  - {job: c, running: 1}
  - {job: d, running: 3}
