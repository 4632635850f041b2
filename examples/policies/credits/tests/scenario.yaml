# Red borrows until its credits are gone. It can borrow again once blue has borrowed from it.
partitions:
  red: {exclusive: false}
  blue: {exclusive: false}
nodes:
  - {name: r, partition: red, resources: {gpu: 2}, attributes: {team: red}}
  - {name: b, partition: blue, resources: {gpu: 2}, attributes: {team: blue}}
policies:
  sharing: {module: ../policy.wasm, config: {allowance: 600}}
jobs:
  - name: red-guest
    tasks: [{partition: red, count: 2, resources: {gpu: 1}, require: team == blue}]
  - name: blue-guest
    submit: 10m
    tasks: [{partition: blue, count: 2, resources: {gpu: 1}, require: team == red}]
until: 15m
expect:
  - {at: 4m, job: red-guest, borrowed: 2}
  - {at: 6m, job: red-guest, running: 0, evicted: 2}
  - {at: 10m10s, job: red-guest, running: 0}
  - {at: 12m, job: red-guest, borrowed: 2}
  - {at: 12m, job: blue-guest, borrowed: 2}
