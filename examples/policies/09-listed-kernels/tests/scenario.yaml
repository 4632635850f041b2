# Acme and Globex get one trusted node each. Globex's other tasks wait, though Acme's node has room.
nodes:
  - name: proved
    resources: {cpu: 4}
    evidence: {pcrs: {4: &good 3d458cfe55cc03ea1f443f1562beec8df51c75e14a9fcf9a7234a13f198e7969}}
  - {name: labelled, resources: {cpu: 4}, attributes: {kernel: 6.8.0-45}}
  - {name: old, resources: {cpu: 4}, attributes: {kernel: 5.4.0-90}}
  - {name: unknown, resources: {cpu: 4}}
queues: {acme: {queues: {web: {}, batch: {}}}, globex: {}}
policies:
  trust:
    module: ../policy.wasm
    config: {measured: [*good], labelled: [6.8.0-45], customers: [acme, globex]}
jobs:
  - {name: site, queue: acme.web, tasks: [{resources: {cpu: 1}, require: trust.level >= 2}]}
  - {name: crawl, queue: globex, submit: 1m, tasks: [{count: 6, resources: {cpu: 1}}]}
  - {name: report, queue: acme.batch, submit: 2m, tasks: [{count: 2, resources: {cpu: 1}}]}
until: 5m
expect:
  - {at: 5m, job: site, running: 1, nodes: [proved]}
  - {at: 5m, job: crawl, running: 4, pending: 2, nodes: [labelled]}
  - {at: 5m, job: report, running: 2, nodes: [proved]}
