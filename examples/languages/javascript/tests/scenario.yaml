# The scans wait for room in the EU, though other nodes are free.
nodes:
  - {name: paris, resources: {cpu: 4}, attributes: {region: eu}}
  - {name: ohio, resources: {cpu: 4}, attributes: {region: us}}
  - {name: unlabelled, resources: {cpu: 4}}
queues: {health: {}, web: {}}
policies:
  trust: {module: ../policy.wasm, config: {queues: {health: [eu]}}}
jobs:
  - {name: scans, queue: health, tasks: [{count: 6, resources: {cpu: 1}}]}
  - {name: site, queue: web, submit: 1m, tasks: [{count: 8, resources: {cpu: 1}}]}
until: 2m
expect:
  - {at: 2m, job: scans, running: 4, pending: 2, nodes: [paris]}
  - {at: 2m, job: site, running: 8}
