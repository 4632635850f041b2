# A lost task starts over. Changing an attribute evicts nothing, but wakes the tasks that it suits.
nodes: [{name: a, resources: {cpu: 2}, attributes: {env: prod}}]
jobs:
  - {name: first, tasks: [{resources: {cpu: 1}, duration: 60s, require: {k8s: "env=prod"}}]}
  - {name: second, tasks: [{resources: {cpu: 1}, require: "!has(env)"}]}
  - {name: third, tasks: [{resources: {cpu: 4}}]}
events:
  - {at: 10s, node-down: a}
  - {at: 20s, node-up: a}
  - {at: 30s, attributes: {node: a, set: {env: null}}}
  - {at: 40s, node-add: {name: b, resources: {cpu: 4}}}
  - {at: 90s, cancel: third}
expect:
  - {at: 15s, job: first, lost: 1, reason: node-down}
  - {at: 35s, running: 2, evicted: 0}
  - {at: 35s, job: third, reason: too-large}
  - {at: 40s, job: third, nodes: [b]}
  - {at: 79s, finished: 0}
  - {at: 80s, finished: 1}
  - {running: 1, pending: 0}
