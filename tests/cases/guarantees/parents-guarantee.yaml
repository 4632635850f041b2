# A child with no guarantee of its own claims its parent's, and no more than that.
nodes: [{name: n, resources: {cpu: 8}}]
queues:
  research: {guarantee: 75%, queues: {vision: {}, speech: {}}}
  adhoc: {}
jobs:
  - {name: squatter, queue: adhoc, tasks: [{count: 8, resources: {cpu: 1}}]}
  - {name: train, queue: research.vision, submit: 1m, tasks: [{count: 8, resources: {cpu: 1}}]}
  - {name: sibling, queue: research.speech, submit: 2m, tasks: [{resources: {cpu: 1}}]}
expect:
  - {at: 75s, job: train, running: 6}
  - {at: 1h, evicted: 6}
