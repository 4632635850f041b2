# The loan alone frees too little, but its gang leaves with it, so the owner can reclaim the node.
partitions: {p: {exclusive: false}}
nodes: [{name: a, partition: p, resources: {cpu: 4}}]
jobs:
  - name: mixed
    gang: true
    tasks:
      - {name: guest, resources: {cpu: 1}}
      - {name: local, partition: p, resources: {cpu: 3}}
  - {name: owner, submit: 20s, tasks: [{partition: p, resources: {cpu: 4}}]}
until: 1m
expect:
  - {at: 10s, job: mixed, running: 2, borrowed: 1}
  - {at: 36s, job: owner, running: 1}
