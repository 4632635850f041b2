# Ad hoc work fills the cluster. Research is guaranteed three quarters of it, so its gang evicts as
# much as it needs. The sweep then waits: try
#   heddle explain sweep --scenario examples/queues.yaml --at 30m
partitions:
  reserve: {exclusive: true}

nodes:
  - {name: a100, count: 3, resources: {gpu: 8}, attributes: {gpu.model: A100}}
  - {name: t4, resources: {gpu: 8}, attributes: {gpu.model: T4}}
  - {name: spare, partition: reserve, resources: {gpu: 8}, attributes: {gpu.model: A100}}

queues:
  research:
    guarantee: {default: 75%}
    queues:
      vision: {guarantee: 50%, preempt: true}
      speech: {order: fair, user-limit: {default: {gpu: 8}}}
  adhoc:
    limit: {default: 90%}
    max-running-jobs: 10

jobs:
  - name: notebooks
    queue: adhoc
    tasks:
      - {name: kernel, count: 4, resources: {gpu: 6}, duration: 2h}
  - name: train
    queue: research.vision
    submit: 10m
    gang: true
    tasks:
      - {name: worker, count: 2, resources: {gpu: 6}, duration: 1h, require: "gpu.model == A100"}
  - name: sweep
    queue: adhoc
    submit: 20m
    tasks:
      - {name: trial, resources: {gpu: 4}, duration: 30m, require: "gpu.model in (A100, H100)"}

expect:
  - {at: 11m, job: train, running: 2}
  - {at: 11m, job: notebooks, evicted: 2}
  - {at: 30m, job: sweep, running: 0, reason: fragmented}
  - {finished: 7}
