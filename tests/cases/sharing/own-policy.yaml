# A partition's own policy replaces the cluster's for that lender only, until it is taken away.
partitions:
  tenant: {exclusive: false, sharing: {module: "builtin:tenants", config: {loans: [{from: "*", max: {cpu: 1}}]}}}
  common: {exclusive: false}
nodes:
  - {name: t, partition: tenant, resources: {cpu: 4}}
  - {name: c, partition: common, resources: {cpu: 4}}
jobs: [{name: bulk, tasks: [{count: 10, resources: {cpu: 1}}]}]
events: [{at: 1m, policies: {partitions: {tenant: null}}}]
expect:
  - {at: 1s, borrowed: 1, nodes: [t]}
  - {at: 5s, borrowed: 5}
  - {at: 1m, borrowed: 8, evicted: 0}
