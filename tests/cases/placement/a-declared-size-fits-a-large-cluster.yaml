# In thousandths, the cluster's 30 PiB would be over the limit.
units: {ssd: bytes}
nodes: [{name: n, count: 1000, resources: {ssd: 30Ti}}]
jobs: [{name: scratch, tasks: [{count: 1001, resources: {ssd: 20Ti}}]}]
expect: [{job: scratch, running: 1000, pending: 1}]
