# A task waits for the tag that it wants to be beside. The first of a self-affine group is let in.
nodes:
  - {name: a, count: 2, rack: r1, resources: {cpu: 4}}
  - {name: b, count: 2, rack: r2, resources: {cpu: 4}}
  - {name: rackless, resources: {cpu: 1}}
jobs:
  - {name: web, tasks: [{resources: {cpu: 1}, require: "count(all/db, node) >= 1"}]}
  - {name: store, submit: 10s, tasks: [{name: db, resources: {cpu: 1}, require: "node == b-2"}]}
  - name: ring
    submit: 20s
    tasks: [{name: w, count: 9, resources: {cpu: 1}, require: {yarn: "AND(IN,RACK,w:CARDINALITY,NODE,w,0,1)"}}]
expect:
  - {at: 5s, job: web, running: 0, reason: constraint}
  - {at: 10s, job: web, nodes: [b-2]}
  - {at: 20s, job: ring, running: 4, nodes: [a-1, a-2]}
