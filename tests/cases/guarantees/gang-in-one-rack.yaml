# The tightest node is in a rack that is too small, so the gang gathers in the other. When one of
# its nodes fails, the rest of it is evicted.
nodes:
  - {name: small, rack: r1, resources: {gpu: 2}}
  - {name: large, count: 2, rack: r2, resources: {gpu: 4}}
jobs:
  - name: train
    gang: true
    tasks:
      - {name: worker, count: 4, resources: {gpu: 2}, require: "count(leader, rack) >= 1"}
      - {name: leader, require: "has(rack)"}
events: [{at: 1m, node-down: large-2}]
expect:
  - {at: 1s, running: 5, nodes: [large-1, large-2]}
  - {at: 1m, running: 0, lost: 2, evicted: 3}
