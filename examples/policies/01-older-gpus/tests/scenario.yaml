# A guest fills the older nodes, and the rest of it waits beside idle H100s.
partitions: {lab: {}}
nodes:
  - {name: h100, partition: lab, resources: {gpu: 8}, attributes: {gpu.model: H100}}
  - {name: a100, partition: lab, resources: {gpu: 8}, attributes: {gpu.model: A100}}
  - {name: v100, partition: lab, resources: {gpu: 4}, attributes: {gpu.model: V100}}
jobs:
  - {name: guest, tasks: [{count: 16, resources: {gpu: 1}}]}
  - {name: owner, submit: 5m, tasks: [{partition: lab, resources: {gpu: 8}}]}
until: 10m
expect:
  - {at: 1m, job: guest, borrowed: 12, pending: 4, nodes: [a100, v100]}
  - {at: 6m, job: owner, running: 1, nodes: [h100]}
  - {at: 6m, job: guest, evicted: 0}
