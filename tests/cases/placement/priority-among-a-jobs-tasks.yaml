# The later group goes first.
nodes: [{name: n, resources: {cpu: 4}}]
jobs:
  - name: app
    tasks:
      - {name: map, count: 4, resources: {cpu: 1}}
      - {name: reduce, priority: 1, resources: {cpu: 3}}
until: 1m
expect:
  - {job: app, running: 2, pending: 3}
