# Four small loans that have run less go before one large; of equal losses, the fewer victims.
partitions: {pool: {exclusive: false}, lab: {exclusive: false}}
nodes:
  - {name: p, count: 2, partition: pool, resources: {cpu: 4}, attributes: {site: p}}
  - {name: l, count: 2, partition: lab, resources: {cpu: 4}, attributes: {site: l}}
policies: {sharing: {module: "builtin:yarn", config: {wait: 0s, grace: 0s}}}
jobs:
  - {name: large, tasks: [{resources: {cpu: 4}, require: site == p}]}
  - {name: small, submit: 1s, tasks: [{count: 4, resources: {cpu: 1}, require: site == p}]}
  - {name: of-pool, submit: 10s, tasks: [{partition: pool, resources: {cpu: 4}}]}
  - {name: many, submit: 20s, tasks: [{count: 4, resources: {cpu: 1}, require: site == l}]}
  - {name: one, submit: 20s, tasks: [{resources: {cpu: 4}, require: site == l}]}
  - {name: of-lab, submit: 30s, tasks: [{partition: lab, resources: {cpu: 4}}]}
expect:
  - {at: 10s, job: small, evicted: 4}
  - {at: 10s, job: large, evicted: 0}
  - {at: 30s, job: one, evicted: 1}
  - {at: 30s, job: many, evicted: 0}
