# One large loan is taken rather than four small ones; of equal loans, the youngest.
partitions: {pool: {exclusive: false}}
nodes: [{name: p, count: 2, partition: pool, resources: {cpu: 4}}]
policies: {sharing: {module: "builtin:yarn", config: {wait: 0s, grace: 0s}}}
jobs:
  - {name: large, tasks: [{resources: {cpu: 4}}]}
  - {name: older, submit: 1s, tasks: [{count: 3, resources: {cpu: 1}}]}
  - {name: younger, submit: 2s, tasks: [{resources: {cpu: 1}}]}
  - {name: whole, submit: 10s, tasks: [{partition: pool, resources: {cpu: 4}}]}
  - {name: single, submit: 20s, tasks: [{partition: pool, resources: {cpu: 1}}]}
expect:
  - {at: 10s, job: large, evicted: 1}
  - {at: 10s, evicted: 1}
  - {at: 20s, job: younger, evicted: 1}
  - {at: 20s, evicted: 2}
