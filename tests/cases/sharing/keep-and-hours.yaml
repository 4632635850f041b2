# Headroom follows the owner, and loans are recalled when the night ends.
partitions: {day: {}}
nodes: [{name: d, partition: day, resources: {cpu: 8}}]
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: day, keep: 25%, hours: "20:00-06:00"}]}}}
jobs:
  - {name: batch, submit: 12h, tasks: [{count: 10, resources: {cpu: 1}}]}
  - {name: owner, submit: 22h, tasks: [{count: 2, partition: day, resources: {cpu: 1}}]}
until: 31h
expect:
  - {at: 19h, job: batch, running: 0, reason: not-lent}
  - {at: 20h, borrowed: 6}
  - {at: 22h, job: owner, running: 2}
  - {at: 22h1m, borrowed: 4, evicted: 2}
  - {at: 30h1m, borrowed: 0, evicted: 6}
