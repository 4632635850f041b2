# Only the loan on the relabelled node goes, and the node is lent again once it matches.
partitions: {lab: {exclusive: false}}
nodes: [{name: n, count: 2, partition: lab, resources: {gpu: 1}, attributes: {spare: true}}]
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: lab, nodes: spare}]}}}
jobs: [{name: guest, tasks: [{count: 2, resources: {gpu: 1}}]}]
events:
  - {at: 1m, attributes: {node: n-1, set: {spare: false}}}
  - {at: 5m, attributes: {node: n-1, set: {spare: true}}}
until: 10m
expect:
  - {at: 1m10s, running: 2}
  - {at: 2m, running: 1, evicted: 1, nodes: [n-2]}
  - {at: 6m, running: 2, evicted: 1}
