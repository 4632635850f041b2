# `pack` takes the tightest node, unless a preference holds on another; an impossible one is skipped.
nodes:
  - {name: large, resources: {cpu: 16}, attributes: {ssd: true, zone: east}}
  - {name: medium, resources: {cpu: 8}, attributes: {ssd: true}}
  - {name: small, resources: {cpu: 4}}
jobs:
  - {name: plain, tasks: [{count: 2, resources: {cpu: 1}}]}
  - {name: fussy, tasks: [{resources: {cpu: 1}, prefer: ["zone == west", ssd]}]}
  - {name: ranked, tasks: [{resources: {cpu: 1}, prefer: ["zone == east", "!ssd"]}]}
expect:
  - {job: plain, nodes: [small]}
  - {job: fussy, nodes: [medium]}
  - {job: ranked, nodes: [large]}
