# Each queue's limit shows where a job has gone.
nodes: [{name: n, resources: {cpu: 100}}]
queues:
  default: {limit: {cpu: 1}}
  home: {template: {limit: {cpu: 2}}, queues: {ann: {limit: {cpu: 3}}}}
  teams: {queues: {ml: {limit: {cpu: 4}}}}
groups: {bob: [ml], cy: [web]}
queue-mappings:
  - {user: dee, queue: "home.%user"}
  - {queue: "home.%user", create: false, fall-through: true}
  - {queue: "teams.%primary_group"}
jobs:
  - {name: ann, user: ann, tasks: [{count: 9, resources: {cpu: 1}}]}
  - {name: bob, user: bob, tasks: [{count: 9, resources: {cpu: 1}}]}
  - {name: cy, user: cy, tasks: [{count: 9, resources: {cpu: 1}}]}
  - {name: dee, user: dee, tasks: [{count: 9, resources: {cpu: 1}}]}
until: 1m
expect:
  - {job: ann, running: 3}
  - {job: bob, running: 4}
  - {job: cy, running: 1}
  - {job: dee, running: 2}
