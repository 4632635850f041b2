# Time 0 is a Friday's 00:00 in UTC. Berlin is an hour ahead of that, and from Sunday two.
start: 2027-03-26T00:00:00Z
partitions: {lab: {}}
nodes: [{name: n, partition: lab, resources: {gpu: 8}}]
jobs: [{name: guest, submit: 12h, tasks: [{resources: {gpu: 1}}]}]
until: 19d
expect:
  - {at: 18h59m, running: 0}
  # From Friday evening to Monday morning, without a break.
  - {at: 19h1m, running: 1}
  - {at: 3d3h59m, running: 1, evicted: 0}
  - {at: 3d4h1m, running: 0, evicted: 1}
  - {at: 3d18h1m, running: 1}
  # A night and the Saturday of the deadline's week, and the first evening after it.
  - {at: 11d22h, running: 0}
  - {at: 15d12h, running: 0}
  - {at: 17d18h1m, running: 1}
