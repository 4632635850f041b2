# Red has the lab to itself for a day. Then the config changes, and both teams want all of it. Without
# the ledger each would get six GPUs.
partitions: {lab: {exclusive: false}, red: {}, blue: {}}
nodes: [{name: n, partition: lab, resources: {gpu: 12}}]
policies: {sharing: {module: ../policy.wasm}}
jobs:
  - {name: red-alone, tasks: [{partition: red, count: 12, resources: {gpu: 1}, duration: 1d}]}
  - {name: red, submit: 26h, tasks: [{partition: red, count: 12, resources: {gpu: 1}}]}
  - {name: blue, submit: 26h, tasks: [{partition: blue, count: 12, resources: {gpu: 1}}]}
events:
  - {at: 25h, policies: {sharing: {module: ../policy.wasm, config: {half-life: 2d}}}}
until: 27h
expect:
  - {at: 27h, job: red, borrowed: 4}
  - {at: 27h, job: blue, borrowed: 8}
