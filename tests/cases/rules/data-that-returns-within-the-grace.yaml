# A price that spikes for less than the grace costs no work, and one that is removed closes the rule.
data: {price: 80}
partitions: {lab: {exclusive: false}}
nodes: [{name: n, partition: lab, resources: {gpu: 1}}]
policies: {sharing: {module: "builtin:tenants", config: {loans: [{from: lab, when: "price < 100", grace: 1m}]}}}
jobs: [{name: guest, tasks: [{resources: {gpu: 1}}]}]
events:
  - {at: 1m, data: {price: 300}}
  - {at: 1m30s, data: {price: 99.5}}
  - {at: 5m, data: {price: null}}
until: 10m
expect:
  - {at: 4m, running: 1, evicted: 0}
  - {at: 7m, running: 0, evicted: 1}
