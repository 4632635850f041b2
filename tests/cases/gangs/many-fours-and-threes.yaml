# Each of 100 nodes must take a four and two threes.
nodes: [{name: n, count: 100, resources: {cpu: 10}}]
jobs:
  - name: g
    gang: true
    tasks:
      - {name: four, count: 100, resources: {cpu: 4}}
      - {name: three, count: 200, resources: {cpu: 3}}
until: 1m
expect:
  - {job: g, running: 300}
