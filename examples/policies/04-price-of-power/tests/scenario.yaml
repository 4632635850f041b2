data: {price: 200}
partitions: {lab: {}}
nodes: [{name: n, partition: lab, resources: {gpu: 8}}]
jobs: [{name: guest, tasks: [{count: 8, resources: {gpu: 1}}]}]
events:
  - {at: 1h, data: {price: 80}}
  - {at: 2h, data: {price: 120}}
  - {at: 3h, data: {price: 150}}
until: 4h
expect:
  - {at: 59m, running: 0}
  - {at: 1h1m, borrowed: 8}
  - {at: 2h1m, borrowed: 4, evicted: 4}
  - {at: 3h1m, running: 0, evicted: 8}
