# `a` has had the node for a day, so all of `b`'s tasks come first. Without a half-life they would alternate.
nodes: [{name: n, resources: {gpu: 8}}]
queues: {a: {}, b: {}}
scheduler: {half-life: 24h}
jobs:
  - {name: backlog, queue: a, tasks: [{count: 100, resources: {gpu: 8}, duration: 1h}]}
  - {name: newcomer, queue: b, submit: 23h30m, tasks: [{count: 40, resources: {gpu: 8}, duration: 1h}]}
until: 60h
expect:
  - {at: 32h1m, job: newcomer, finished: 8}
  - {at: 32h1m, job: backlog, finished: 24}
  # Once their past use is level they take turns.
  - {at: 60h, job: backlog, finished: 35}
