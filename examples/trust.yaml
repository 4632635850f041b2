# Payroll may run only on machines that prove a known Intel TXT launch. After ten minutes one of them
# reports another kernel, and its payroll task moves to the spare.
nodes:
  - name: sealed
    count: 3
    resources: {cpu: 8}
    evidence: {pcrs: {17: &known "5c1f0a7e3b9d4c62a8e07f15d3b6c9a4e2810f7d6b5a39c8e1d4f0a27b3c6e95"}}
  - name: plain
    resources: {cpu: 8}
    evidence: {pcrs: {17: "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"}}
queues: {finance: {}, general: {}}
policies:
  trust:
    module: builtin:measured-boot
    config:
      valid-for: 1h
      profiles: [{name: txt, level: 2, pcrs: {17: *known}}]
      queues: {finance: {min-level: 2}}
jobs:
  - {name: payroll, queue: finance, tasks: [{name: run, count: 2, resources: {cpu: 8}}]}
  - {name: audit, queue: finance, submit: 15m, tasks: [{name: scan, resources: {cpu: 4}}]}
  - {name: web, queue: general, submit: 15m, tasks: [{name: server, resources: {cpu: 4}}]}
events:
  - at: 10m
    evidence: {node: sealed-1, pcrs: {17: "9e4b7d21c08a6f35b1d92e7c4a05f863d7b2e9c1a48f06d35c7e2b9a1f4d8063"}}
until: 30m
expect:
  - {at: 5m, job: payroll, nodes: [sealed-1, sealed-2]}
  - {at: 10m, job: payroll, nodes: [sealed-2, sealed-3], evicted: 1}
  - {at: 20m, job: audit, running: 0}
  - {at: 20m, job: web, running: 1}
