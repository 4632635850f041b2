# Once some task has needed an SSD, those that could go anywhere leave the SSD node for last.
nodes:
  - {name: fast, resources: {cpu: 4}, attributes: {ssd: true}}
  - {name: plain, resources: {cpu: 8}}
jobs:
  - {name: early, tasks: [{resources: {cpu: 1}}]}
  - {name: db, submit: 1s, tasks: [{resources: {cpu: 1}, require: ssd}]}
  - {name: batch, submit: 2s, tasks: [{count: 8, resources: {cpu: 1}}]}
  - {name: overflow, submit: 3s, tasks: [{resources: {cpu: 1}}]}
expect:
  - {job: early, nodes: [fast]}
  - {job: batch, nodes: [plain]}
  - {job: overflow, nodes: [fast]}
