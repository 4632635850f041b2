# A gang keeps to one rack, a larger gang waits for it, and a short job fills the gap.
#
#   heddle explain big --scenario examples/gangs.yaml --at 30m
nodes:
  - {name: a, count: 4, rack: r1, resources: {cpu: 64, gpu: 8}}
  - {name: b, count: 2, rack: r2, resources: {cpu: 64, gpu: 8}}
jobs:
  - name: train
    gang: true
    within: rack
    time-limit: 4h
    tasks:
      - {name: launcher, resources: {cpu: 4}, duration: 3h}
      - {name: worker, count: 4, min-count: 2, resources: {gpu: 8}, duration: 3h}
  - name: big
    submit: 10m
    gang: true
    time-limit: 2h
    tasks: [{count: 5, resources: {gpu: 8}, duration: 1h}]
  - name: short
    submit: 20m
    time-limit: 20m
    tasks: [{resources: {gpu: 1}, duration: 15m}]
expect:
  - {at: 1m, job: train, nodes: [a-1, a-2, a-3, a-4]}
  - {at: 21m, job: short, running: 1}
  - {at: 3h, job: big, running: 5}
