# Each device must take one large fraction and two small ones.
nodes: [{name: n, count: 4, resources: {gpu: 2}}]
jobs:
  - name: g
    gang: true
    tasks:
      - {name: large, count: 8, resources: {gpu: 0.4}}
      - {name: small, count: 16, resources: {gpu: 0.3}}
until: 1m
expect:
  - {job: g, running: 24}
