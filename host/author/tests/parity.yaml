# Every sharing template must give the same event log on this: loans in several directions, recalls
# when an owner's use or capacity changes, and reclaims when it needs its room back.
partitions:
  accel: {exclusive: false}
  batch: {exclusive: false}
  données: {exclusive: false}
  secure: {exclusive: true}
nodes:
  - {name: head, resources: {cpu: 4, memory: 16Gi}}
  - {name: gpu, count: 3, partition: accel, resources: {cpu: 16, memory: 64Gi, gpu: 4}}
  - {name: cpu, count: 2, partition: batch, resources: {cpu: 15, memory: 30Gi}}
  # More bytes than a float counts exactly.
  - {name: vast, partition: données, resources: {cpu: 7, memory: 1152921504606846977}}
  - {name: vault, partition: secure, resources: {cpu: 8, memory: 32Gi}}
queues:
  research: {queues: {vision: {}, speech: {}}}
  web: {}
jobs:
  - name: sweep
    queue: research.vision
    tasks: [{count: 14, resources: {cpu: 1, memory: 2Gi, gpu: 1}, duration: 6m}]
  - name: crawl
    queue: web
    submit: 20s
    tasks: [{count: 40, resources: {cpu: 1500m, memory: 1Gi}, duration: 4m}]
  # Two of these just fit the limit.
  - name: index
    queue: web
    tasks: [{count: 3, resources: {memory: 432345564227567616}, duration: 3m}]
  - name: train
    queue: research.speech
    submit: 2m
    gang: true
    tasks: [{count: 2, partition: accel, resources: {cpu: 8, gpu: 4}, duration: 5m}]
  - name: etl
    queue: web
    submit: 3m
    tasks: [{count: 12, partition: batch, resources: {cpu: 3, memory: 4Gi}, duration: 2m}]
  - name: audit
    queue: research.speech
    submit: 5m
    tasks: [{count: 8, partition: secure, resources: {cpu: 2}, duration: 90s}]
events:
  - {at: 8m, node-down: gpu-1}
  - {at: 10m, node-up: gpu-1}
until: 30m
