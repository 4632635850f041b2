# The fuller node would be left with a GPU and no processor to feed it.
nodes:
  - {name: lean, resources: {cpu: 8, gpu: 2}}
  - {name: ample, resources: {cpu: 32, gpu: 2}}
jobs:
  - {name: first, tasks: [{resources: {cpu: 4, gpu: 1}}]}
  - {name: etl, submit: 1s, tasks: [{resources: {cpu: 4}}]}
  - {name: rest, submit: 2s, tasks: [{count: 3, resources: {cpu: 4, gpu: 1}}]}
expect:
  - {job: first, nodes: [lean]}
  - {job: etl, nodes: [ample]}
  - {job: rest, running: 3}
