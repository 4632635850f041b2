# Four nodes that are all this machine.
nodes:
  - {name: a, address: 127.0.0.1, resources: {cpu: 1}}
  - {name: b, address: 127.0.0.1, resources: {cpu: 1}}
  - {name: c, address: 127.0.0.1, resources: {cpu: 1}}
  - {name: d, address: 127.0.0.1, resources: {cpu: 1}}
