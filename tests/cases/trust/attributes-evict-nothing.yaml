# Renewing a verdict is no occasion to test `ssd` again, nor is a change of trust that a clause
# cannot see. One that it can see tests the whole clause.
nodes:
  - {name: a, attributes: {ssd: true}, evidence: {pcrs: &pcrs {17: "a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1"}}}
policies:
  trust: {module: builtin:measured-boot, config: {profiles: [{name: txt, level: 1, pcrs: *pcrs}]}}
jobs:
  - {name: both, tasks: [{require: ssd && trust.level >= 1}]}
  - {name: either, tasks: [{require: ssd || trust.level >= 1}]}
  - {name: never-trusted, tasks: [{require: ssd || trust.level >= 3}]}
events:
  - {at: 10s, attributes: {node: a, set: {ssd: false}}}
  - {at: 20s, evidence: {node: a, pcrs: *pcrs}}
  - {at: 30s, evidence: {node: a, pcrs: {17: "c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3"}}}
expect:
  - {at: 29s, running: 3, evicted: 0}
  - {at: 30s, running: 1, evicted: 2}
  - {job: never-trusted, running: 1, evicted: 0}
