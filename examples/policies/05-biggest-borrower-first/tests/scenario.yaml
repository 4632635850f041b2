# Blue's loans are the younger, so they would go first if red had not borrowed more.
partitions: {lab: {exclusive: false}, red: {}, blue: {}}
nodes: [{name: n, partition: lab, resources: {gpu: 8}}]
policies: {sharing: {module: ../policy.wasm}}
jobs:
  - {name: red, tasks: [{partition: red, count: 5, resources: {gpu: 1}}]}
  - {name: blue, submit: 10m, tasks: [{partition: blue, count: 4, resources: {gpu: 1}}]}
  - {name: owner, submit: 20m, tasks: [{partition: lab, resources: {gpu: 3}}]}
  - {name: owner-again, submit: 30m, tasks: [{partition: lab, resources: {gpu: 1}}]}
until: 40m
expect:
  # Blue outranks red and waits, but displaces nothing.
  - {at: 19m, job: red, borrowed: 5, evicted: 0}
  - {at: 29m, job: red, borrowed: 2, evicted: 3}
  - {at: 29m, job: blue, borrowed: 3, evicted: 0}
  # Now blue has borrowed most.
  - {at: 39m, job: red, borrowed: 2}
  - {at: 39m, job: blue, borrowed: 2, evicted: 1}
