# Secure Boot and a revoked boot loader decide the levels, and other queues stay off the trusted node.
# The first digest has no letter and no quotes, and must not be read as a number.
nodes:
  - name: sound
    resources: {cpu: 4}
    evidence: {secure-boot: true, pcrs: &pcrs {0: 1111111111111111111111111111111111111111111111111111111111111111, 4: "a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1"}}
  - {name: open, resources: {cpu: 1}, evidence: {secure-boot: false, pcrs: *pcrs}}
  - {name: flawed, resources: {cpu: 1}, evidence: {secure-boot: true, pcrs: *pcrs, events: {4: [&bad "b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2"]}}}
queues: {finance: {queues: {payroll: {}}}, general: {}}
policies:
  trust:
    module: builtin:measured-boot
    config:
      profiles: [{name: uefi, level: 1, secure-boot: true, pcrs: *pcrs}]
      revoked: {4: [*bad]}
      queues: {finance: {min-level: 1}}
      exclusive: true
jobs:
  - {name: web, queue: general, tasks: [{count: 3, resources: {cpu: 1}}]}
  - {name: pay, queue: finance.payroll, tasks: [{count: 3, resources: {cpu: 1}}]}
until: 10s
expect:
  - {job: web, running: 2, nodes: [open, flawed]}
  - {job: pay, running: 3, nodes: [sound]}
