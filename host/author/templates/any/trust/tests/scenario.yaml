# Payroll runs only on the node that has proved its firmware, and only while that proof is fresh.
nodes:
  - name: proved
    resources: {cpu: 2}
    evidence:
      pcrs: {0: &good 3d458cfe55cc03ea1f443f1562beec8df51c75e14a9fcf9a7234a13f198e7969}
      secure-boot: true
  - {name: plain, resources: {cpu: 8}}
queues: {finance: {}, web: {}}
policies:
  trust: {module: ../policy.wasm, config: {firmware: [*good], queues: [finance]}}
jobs:
  - {name: payroll, queue: finance, tasks: [{count: 3, resources: {cpu: 1}}]}
  - {name: site, queue: web, submit: 10s, tasks: [{resources: {cpu: 1}}]}
until: 12m
expect:
  - {at: 1m, job: payroll, running: 2, pending: 1, nodes: [proved]}
  - {at: 11m, job: payroll, running: 0, evicted: 2}
  - {at: 11m, job: site, running: 1}
