# Research owns the GPU nodes but has nothing to run for the first hour. Analytics has a backlog, so
# it borrows three quarters of them. When the training job arrives, it takes back what it needs.
partitions:
  research: {exclusive: false}
  analytics: {}

nodes:
  - {name: a100, count: 2, partition: research, resources: {gpu: 8}, attributes: {gpu.model: A100}}
  - {name: t4, partition: analytics, resources: {gpu: 4}, attributes: {gpu.model: T4}}

queues:
  vision: {partitions: [research]}
  reports: {partitions: [analytics]}

policies:
  sharing:
    module: builtin:tenants
    config:
      loans:
        - {from: research, to: analytics, max: 75%, grace: 30s}

jobs:
  - name: backlog
    queue: reports
    tasks:
      - {name: score, count: 48, resources: {gpu: 1}, duration: 50m}
  - name: train
    queue: vision
    submit: 1h
    gang: true
    tasks:
      - {name: worker, count: 2, resources: {gpu: 4}, duration: 2h, require: "gpu.model == A100"}

expect:
  - {at: 10m, job: backlog, running: 16, borrowed: 12, reason: grant-limit}
  - {at: 1h10s, job: train, running: 0, reason: awaiting-eviction}
  - {at: 1h30s, job: train, running: 2}
  - {finished: 50, evicted: 4}
