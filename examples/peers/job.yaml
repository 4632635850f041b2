name: peers
# Heddle hands this back to the tasks, and reads nothing in it.
metadata: {ports: {a: 7351, b: 7352, c: 7353, d: 7354}}
tasks:
  - {name: peer, count: 3, resources: {cpu: 1}}
