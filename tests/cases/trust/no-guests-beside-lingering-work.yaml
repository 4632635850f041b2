# While a late quote leaves work in its grace, nothing that is kept from that work starts beside it.
nodes: [{name: a, evidence: {pcrs: &pcrs {17: "a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1"}}}]
queues: {finance: {}, guests: {}}
scheduler: {trust-grace: 5m}
policies:
  trust:
    module: builtin:measured-boot
    config:
      valid-for: 1m
      profiles: [{name: txt, level: 2, pcrs: *pcrs}]
      queues: {finance: {min-level: 2}, guests: {max-level: 1}}
jobs:
  - {name: payroll, queue: finance, tasks: [{}]}
  - {name: guest, queue: guests, tasks: [{}]}
expect:
  - {at: 5m59s, job: payroll, running: 1}
  - {at: 5m59s, job: guest, running: 0, reason: trust}
  - {at: 6m, job: payroll, running: 0}
  - {at: 6m, job: guest, running: 1}
