# Even tasks that ask for little or nothing are spread.
nodes: [{name: n, count: 3, resources: {cpu: 64}}]
scheduler: {placement: spread}
jobs:
  - {name: empty, tasks: [{count: 3}]}
  - {name: tiny, submit: 1s, tasks: [{count: 3, resources: {cpu: 1m}}]}
expect:
  - {job: empty, nodes: [n-1, n-2, n-3]}
  - {job: tiny, nodes: [n-1, n-2, n-3]}
