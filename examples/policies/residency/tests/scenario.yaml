# Health records wait for the attested European node, though two others stand idle.
nodes:
  - name: paris
    resources: {cpu: 2}
    attributes: {region: eu}
    evidence: &booted
      pcrs: {0: 3d458cfe55cc03ea1f443f1562beec8df51c75e14a9fcf9a7234a13f198e7969}
      secure-boot: true
  - {name: ohio, resources: {cpu: 8}, attributes: {region: us}, evidence: *booted}
  - {name: unproved, resources: {cpu: 8}, attributes: {region: eu}}
queues: {health: {}, web: {}}
policies:
  trust: {module: ../policy.wasm, config: {queues: {health: [eu]}}}
jobs:
  - {name: records, queue: health, tasks: [{count: 4, resources: {cpu: 1}}]}
  - {name: site, queue: web, submit: 2m, tasks: [{count: 12, resources: {cpu: 1}}]}
until: 5m
expect:
  - {at: 1m, job: records, running: 2, pending: 2, nodes: [paris]}
  - {at: 3m, job: site, running: 12}
