# Four GPUs are free, but no node has three.
nodes: [{name: n, count: 2, resources: {gpu: 4}}]
jobs:
  - {name: halves, tasks: [{count: 2, resources: {gpu: 2}, require: "count(main, node) == 0"}]}
  - {name: three, submit: 1s, tasks: [{resources: {gpu: 3}}]}
expect: [{at: 1s, job: three, reason: fragmented}]
