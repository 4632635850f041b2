# It starts on a Friday. Friday's window lasts into Saturday, and Tuesday is left out by its date.
start: 2027-05-07T00:00:00Z
partitions: {lab: {exclusive: false}}
nodes: [{name: n, partition: lab, resources: {gpu: 1}}]
policies:
  sharing: {module: "builtin:tenants", config: {loans: [{from: lab, hours: "20:00-06:00", days: mon-fri, except: 2027-05-11}]}}
jobs: [{name: guest, submit: 12h, tasks: [{resources: {gpu: 1}}]}]
until: 6d
expect:
  - {at: 1d5h, running: 1}
  - {at: 1d21h, running: 0}
  - {at: 3d5h, running: 0}
  - {at: 3d21h, running: 1}
  - {at: 4d1h, running: 0}
  - {at: 4d21h, running: 0}
  - {at: 5d1h, running: 1}
