# Training that is submitted at noon runs on the desktops overnight, and leaves them in the morning.
partitions:
  desks: {exclusive: false}
nodes:
  - {name: desk, count: 4, partition: desks, resources: {gpu: 1}}
policies:
  sharing: {module: ../policy.wasm}
jobs:
  - {name: train, submit: 12h, tasks: [{count: 8, resources: {gpu: 1}, duration: 8h}]}
until: 32h
expect:
  - {at: 19h59m, job: train, running: 0}
  - {at: 20h1m, job: train, borrowed: 4}
  - {at: 30h4m, job: train, borrowed: 4, finished: 4}
  - {at: 30h6m, job: train, running: 0, evicted: 4}
