# In a `fair` queue, a user who has had the node all day waits behind one who has not, whatever the job.
nodes: [{name: n, resources: {gpu: 8}}]
queues: {default: {order: fair}}
scheduler: {half-life: 24h}
jobs:
  - {name: all-day, user: ann, tasks: [{resources: {gpu: 8}, duration: 24h}]}
  - {name: more, user: ann, submit: 1h, tasks: [{count: 4, resources: {gpu: 8}, duration: 1h}]}
  - {name: first, user: bob, submit: 2h, tasks: [{count: 4, resources: {gpu: 8}, duration: 1h}]}
expect:
  - {at: 28h, job: first, finished: 4}
  - {at: 28h, job: more, finished: 0}
