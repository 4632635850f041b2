# The workers borrow, and the master waits for room at home.
partitions: {pool: {exclusive: false}}
nodes: [{name: home, resources: {cpu: 1}}, {name: lent, partition: pool, resources: {cpu: 8}}]
jobs:
  - {name: first, tasks: [{resources: {cpu: 1}, duration: 10m}]}
  - name: app
    submit: 1m
    tasks:
      - {name: master, master: true, resources: {cpu: 1}}
      - {name: worker, count: 2, resources: {cpu: 1}}
until: 1h
expect:
  - {at: 5m, job: app, running: 2, borrowed: 2, pending: 1, reason: no-borrow}
  - {at: 11m, job: app, running: 3, borrowed: 2}
