# The launcher is at home among the CPU nodes. One worker evicts the guest from its own node, and the
# other borrows.
partitions: {cpu: {exclusive: false}, a: {exclusive: false}, b: {exclusive: false}}
nodes:
  - {name: c, partition: cpu, resources: {cpu: 8}}
  - {name: a, partition: a, resources: {gpu: 8}}
  - {name: b, partition: b, resources: {gpu: 8}}
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: "*"}]}}}
jobs:
  - {name: guest, tasks: [{resources: {gpu: 1}, require: "node == a"}]}
  - name: g
    submit: 1m
    gang: true
    tasks:
      - {name: launcher, partition: cpu, resources: {cpu: 2}}
      - {name: worker, count: 2, partition: a, resources: {gpu: 8}}
until: 1h
expect:
  - {at: 5m, job: g, running: 3, borrowed: 1}
  - {at: 1h, evicted: 1}
