# Packing would put all on one node. The rack without an ssd neither counts nor holds the others back.
nodes:
  - {name: a, rack: r1, resources: {cpu: 9}, attributes: {ssd: true}}
  - {name: b, rack: r2, resources: {cpu: 2}, attributes: {ssd: true}}
  - {name: c, rack: r3, resources: {cpu: 9}}
jobs:
  - {name: even, tasks: [{count: 9, resources: {cpu: 1}, require: "ssd && skew(main, rack, where ssd) < 1"}]}
  - {name: wide, tasks: [{count: 9, require: "skew(main, rack, domains 4) < 2"}]}
expect:
  - {job: even, running: 5, nodes: [a, b]}
  - {job: wide, running: 6, reason: constraint}
