# The cluster of `heddle serve --demo`. The server watches this file, so try a change.
partitions:
  research: {exclusive: false}
  analytics: {exclusive: false}
  vault: {exclusive: true}
nodes:
  - {name: a100, count: 6, partition: research, rack: r1, resources: {cpu: 64, gpu: 8}, attributes: {gpu.model: A100, ssd: true}}
  - {name: t4, count: 4, partition: analytics, rack: r2, resources: {cpu: 32, gpu: 4}, attributes: {gpu.model: T4}}
  - {name: vault, count: 3, partition: vault, rack: r3, resources: {cpu: 32}, attributes: {region: eu}}
  - {name: web, count: 4, rack: r3, resources: {cpu: 16}}
queues:
  research:
    partitions: [research]
    guarantee: {research: 100%}
    queues:
      vision: {guarantee: 60%}
      speech: {guarantee: 40%}
  reports: {partitions: [analytics], order: fair}
  finance: {partitions: [vault]}
  default: {partitions: [default]}
policies:
  sharing:
    module: builtin:tenants
    config:
      loans: [{from: "*", max: 75%, grace: 5s}]
  trust:
    module: builtin:measured-boot
    config:
      valid-for: 1m
      profiles:
        - {name: hardened, level: 2, pcrs: {7: "7777777777777777777777777777777777777777777777777777777777777777"}}
      queues: {finance: {min-level: 2}}
scheduler: {grace: 5s}
server: {release-timeout: 5s, restart-window: 10s, keep: {jobs: 10m, events: 1h}}
