# 0.3 beside 0.2 would leave half a device, which the usual 0.8 cannot use. Beside 0.6 it spoils nothing.
nodes:
  - {name: a, resources: {cpu: 4, gpu: 1}}
  - {name: b, resources: {cpu: 64, gpu: 1}}
  - {name: c, count: 8, resources: {cpu: 4, gpu: 1}}
jobs:
  - {name: on-a, tasks: [{resources: {gpu: 0.2}, locality: {nodes: a, relax: false}}]}
  - {name: on-b, tasks: [{resources: {gpu: 0.6}, locality: {nodes: b, relax: false}}]}
  - {name: usual, tasks: [{count: 8, resources: {gpu: 0.8}, avoid: {nodes: [a, b]}}]}
  - {name: small, submit: 1s, tasks: [{resources: {gpu: 0.3}}]}
  - {name: next, submit: 2s, tasks: [{resources: {gpu: 0.8}}]}
expect:
  - {job: small, nodes: [b]}
  - {job: next, nodes: [a]}
