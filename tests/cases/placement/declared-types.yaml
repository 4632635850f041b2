# A declared type decides how values compare, whatever the literal looks like.
attributes: {cuda: version, cache: number}
nodes:
  - {name: new, attributes: {cuda: 12.10, cache: 1024Mi}}
  - {name: old, attributes: {cuda: 12.2, cache: 2Gi}}
jobs:
  - {name: order, tasks: [{require: "cuda > 12.4"}]}
  - {name: equality, tasks: [{require: "cache == 2048Mi && cuda == v12.2.0"}]}
expect:
  - {job: order, nodes: [new]}
  - {job: equality, nodes: [old]}
