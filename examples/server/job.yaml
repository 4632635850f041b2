# For `heddle job submit`.
name: hello
tasks:
  - {count: 2, resources: {cpu: 500m, memory: 64Mi}}
