# A ceiling recalls the youngest loans beyond its limit, with the grace of the lender's own grant.
partitions: {lab: {exclusive: false, sharing: {module: "builtin:tenants", config: {loans: [{from: lab, grace: 2m}]}}}}
nodes: [{name: n, partition: lab, resources: {gpu: 8}}]
jobs:
  - {name: old, tasks: [{count: 4, resources: {gpu: 1}}]}
  - {name: young, submit: 1m, tasks: [{count: 4, resources: {gpu: 1}}]}
events:
  - {at: 5m, policies: {ceiling: {module: "builtin:tenants", config: {loans: [{from: "*", max: 50%, grace: 0s}]}}}}
  - {at: 10m, policies: {ceiling: null}}
until: 11m
expect:
  - {at: 6m, running: 8}
  - {at: 8m, job: old, running: 4, evicted: 0}
  - {at: 8m, job: young, running: 0, reason: grant-limit}
  - {running: 8}
