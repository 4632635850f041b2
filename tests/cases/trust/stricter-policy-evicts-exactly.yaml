# A new policy judges stored evidence again. It evicts only what no longer qualifies, and the evidence
# keeps its age.
nodes:
  - {name: new, resources: {cpu: 1}, evidence: {pcrs: {17: &new "a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1"}}}
  - {name: old, resources: {cpu: 2}, evidence: {pcrs: {17: &old "b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2b2"}}}
queues: {finance: {}, general: {}}
policies:
  trust:
    module: builtin:measured-boot
    config:
      valid-for: 60s
      profiles: [{name: txt, level: 1, pcrs: {17: [*new, *old]}}]
      queues: {finance: {min-level: 1}}
jobs:
  - {name: payroll, queue: finance, tasks: [{count: 2, resources: {cpu: 1}}]}
  - {name: web, queue: general, submit: 1s, tasks: [{resources: {cpu: 1}}]}
events:
  - at: 30s
    policies:
      trust:
        module: builtin:measured-boot
        config:
          valid-for: 60s
          profiles: [{name: txt, level: 5, pcrs: {17: *new}}]
          queues: {finance: {min-level: 5}}
expect:
  - {at: 29s, job: payroll, nodes: [new, old]}
  - {at: 30s, job: payroll, nodes: [new], evicted: 1}
  - {at: 59s, job: payroll, running: 1}
  - {at: 60s, job: payroll, running: 0, evicted: 2, reason: trust}
  - {job: web, running: 1, evicted: 0}
