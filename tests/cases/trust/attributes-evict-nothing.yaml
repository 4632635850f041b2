# Renewing a verdict is no occasion to test `ssd` again, but a change of trust tests the whole clause.
nodes:
  - {name: a, attributes: {ssd: true}, evidence: {pcrs: &pcrs {17: "a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1"}}}
policies:
  trust: {module: builtin:measured-boot, config: {profiles: [{name: txt, level: 1, pcrs: *pcrs}]}}
jobs:
  - {name: both, tasks: [{require: ssd && trust.level >= 1}]}
  - {name: either, tasks: [{require: ssd || trust.level >= 1}]}
events:
  - {at: 10s, attributes: {node: a, set: {ssd: false}}}
  - {at: 20s, evidence: {node: a, pcrs: *pcrs}}
  - {at: 30s, evidence: {node: a, pcrs: {17: "c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3"}}}
expect:
  - {at: 29s, running: 2, evicted: 0}
  - {at: 30s, running: 0, evicted: 2}
