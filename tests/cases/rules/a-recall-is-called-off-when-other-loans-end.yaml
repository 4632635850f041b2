# The policy does not see the loans, so the host finds that the limit has room again.
partitions: {lab: {exclusive: false}}
nodes: [{name: n, partition: lab, resources: {gpu: 2}}]
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: lab, grace: 5m}]}}}
jobs:
  - {name: old, tasks: [{resources: {gpu: 1}, duration: 12m}]}
  - {name: young, submit: 1m, tasks: [{resources: {gpu: 1}}]}
events: [{at: 10m, policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: lab, max: 50%}]}}}}]
until: 20m
expect: [{job: young, running: 1, evicted: 0}]
