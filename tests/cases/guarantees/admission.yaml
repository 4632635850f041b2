# User limits, a cap on running jobs that a stuck job does not use up, who may submit, and draining.
nodes: [{name: n, resources: {cpu: 16}}]
queues: {default: {user-limit: {cpu: 2}, max-running-jobs: 2, users: [u1, u2, u3]}}
jobs:
  - {name: stuck, user: u3, tasks: [{require: "false"}]}
  - {name: one, user: u1, tasks: [{count: 4, resources: {cpu: 1}, duration: 1m}]}
  - {name: two, user: u2, tasks: [{resources: {cpu: 1}}]}
  - {name: three, user: u3, tasks: [{resources: {cpu: 1}}]}
  - {name: outsider, user: u4, tasks: [{resources: {cpu: 1}}]}
  - {name: late, user: u1, submit: 30s, tasks: [{resources: {cpu: 1}}]}
events: [{at: 20s, stop-queue: default}]
expect:
  - {at: 10s, job: one, running: 2, reason: user-limit}
  - {at: 10s, job: three, running: 0, reason: job-limit}
  - {at: 2m, job: three, running: 1}
  - {job: outsider, running: 0, pending: 0}
  - {job: late, running: 0, pending: 0}
