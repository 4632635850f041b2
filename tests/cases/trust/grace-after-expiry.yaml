# Expiry bars new work at once. Running work has the grace, unless the node then proves something worse.
nodes:
  - {name: node, count: 3, resources: {cpu: 2}, evidence: {pcrs: {17: &good "a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1"}}}
scheduler: {trust-grace: 30s, placement: spread}
policies:
  trust:
    module: builtin:measured-boot
    config: {valid-for: 60s, profiles: [{name: txt, level: 1, pcrs: {17: *good}}]}
jobs:
  - {name: early, tasks: [{count: 3, resources: {cpu: 1}, require: trust.state == trusted}]}
  - {name: late, submit: 61s, tasks: [{resources: {cpu: 1}, require: trust.profile == txt}]}
events:
  - {at: 70s, evidence: {node: node-1, pcrs: {17: *good}}}
  - {at: 80s, evidence: {node: node-2, pcrs: {17: "c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3"}}}
until: 100s
expect:
  - {at: 69s, job: early, running: 3}
  - {at: 69s, job: late, running: 0}
  - {at: 70s, job: late, nodes: [node-1]}
  - {at: 80s, job: early, nodes: [node-1, node-3], evicted: 1}
  - {at: 89s, job: early, running: 2}
  - {at: 90s, job: early, nodes: [node-1], evicted: 2}
