# Trust binds loans. A gang goes whole, at once, whatever its grace and though nothing may preempt.
partitions: {pool: {exclusive: false}}
nodes:
  - {name: home, resources: {cpu: 1}, evidence: {pcrs: {17: &good "a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1"}}}
  - {name: lent, partition: pool, resources: {cpu: 1}, evidence: {pcrs: {17: *good}}}
  - {name: silent, partition: pool, resources: {cpu: 8}}
scheduler: {preemption: false}
policies:
  sharing: {module: builtin:yarn, config: {wait: 0s, grace: 5m}}
  trust:
    module: builtin:measured-boot
    config: {profiles: [{name: txt, level: 1, pcrs: {17: *good}}], queues: {default: {min-level: 1}}}
jobs:
  - {name: train, gang: true, tasks: [{count: 2, resources: {cpu: 1}}]}
events:
  - {at: 10s, evidence: {node: lent, pcrs: {17: "c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3c3"}}}
until: 20s
expect:
  - {at: 5s, job: train, nodes: [home, lent], borrowed: 1}
  - {at: 10s, job: train, running: 0, evicted: 2}
