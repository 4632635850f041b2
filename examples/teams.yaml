# Two teams, each with nodes of its own, and no lending yet. docs/recipes.md changes it in several ways.
partitions:
  vision: {exclusive: false}
  ads: {exclusive: false}

nodes:
  - {name: a100-east, count: 2, partition: vision, rack: east, resources: {gpu: 8}, attributes: {gpu.model: A100}}
  - {name: a100-west, count: 2, partition: vision, rack: west, resources: {gpu: 8}, attributes: {gpu.model: A100}}
  - {name: t4, count: 2, partition: ads, rack: west, resources: {gpu: 4}, attributes: {gpu.model: T4}}

queues:
  training: {partitions: [vision]}
  scoring: {partitions: [ads]}
  reports: {partitions: [ads]}

jobs:
  - name: clicks
    queue: scoring
    tasks: [{count: 96, resources: {gpu: 1}, duration: 80m}]
  - name: daily
    queue: reports
    submit: 30m
    tasks: [{count: 2, resources: {gpu: 1}, duration: 10m}]
  - name: detector
    queue: training
    submit: 1h
    gang: true
    tasks: [{count: 2, resources: {gpu: 8}, duration: 3h}]

expect:
  - {job: clicks, finished: 96}
