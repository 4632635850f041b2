partitions: {vision: {}, speech: {}, ads: {}}
nodes:
  - {name: open, partition: vision, resources: {gpu: 4}}
  - {name: vault, partition: vision, resources: {gpu: 4}, attributes: {secrets: true}}
jobs:
  - {name: vetoed, tags: [untrusted], tasks: [{partition: speech, resources: {gpu: 1}}]}
  - {name: stranger, tasks: [{partition: ads, resources: {gpu: 1}}]}
  - {name: sibling, submit: 2m, tasks: [{partition: speech, count: 8, resources: {gpu: 1}}]}
until: 5m
expect:
  - {at: 1m, job: vetoed, pending: 1}
  # The ceiling would allow this loan, but it lends nothing by itself.
  - {at: 1m, job: stranger, pending: 1}
  - {at: 5m, job: sibling, borrowed: 4, nodes: [open]}
