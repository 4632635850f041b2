# A node that went down must attest again. A reboot evicts even if the node comes up as it was, while
# evidence that arrives at the moment of expiry evicts nothing.
nodes:
  - {name: a, resources: {cpu: 1}, evidence: {pcrs: &pcrs {17: "a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1"}}}
policies:
  trust:
    module: builtin:measured-boot
    config: {valid-for: 60s, profiles: [{name: txt, level: 1, pcrs: *pcrs}]}
jobs:
  - {name: secret, tasks: [{resources: {cpu: 1}, require: trust.level >= 1}]}
events:
  - {at: 10s, node-down: a}
  - {at: 20s, node-up: a}
  - {at: 30s, evidence: {node: a, pcrs: *pcrs}}
  - {at: 90s, evidence: {node: a, pcrs: *pcrs}}
  - {at: 100s, evidence: {node: a, pcrs: *pcrs, reboot: true}}
until: 110s
expect:
  - {at: 29s, job: secret, running: 0, lost: 1, reason: constraint}
  - {at: 99s, job: secret, running: 1, evicted: 0}
  - {at: 100s, job: secret, running: 1, evicted: 1}
