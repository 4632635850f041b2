# Single calls. A key that `expect` leaves out is not compared.
- name: lends what is spare, less the reserve
  call: plan
  input:
    partitions:
      accel: {exclusive: false, capacity: {gpu: 8}, usage: {default: {gpu: 2}}}
  expect:
    grants: [{lender: accel, borrowers: [default], limit: {gpu: 4}, grace: 30s}]
    refusals: [{lender: default, reason: it is exclusive}]

- name: follows its config
  call: plan
  config: {keep-percent: 0, grace: 5s}
  input:
    partitions:
      accel: {exclusive: false, capacity: {gpu: 8, memory: 64Gi}}
  expect:
    grants: [{lender: accel, limit: {gpu: 8, memory: 64Gi}, grace: 5s}]

- name: lends nothing of the reserve
  call: plan
  input:
    partitions:
      default: {lendable: false}
      accel: {exclusive: false, capacity: {gpu: 8}, usage: {default: {gpu: 7}}}
  expect:
    grants: []
    refusals: [{lender: accel, reason: it has nothing to spare}]

- {name: accepts an empty config, call: validate, expect: {refused: null}}
- {name: refuses an unknown key, call: validate, config: {keep: 1}, expect: {refused: keep}}
- {name: refuses over 100%, call: validate, config: {keep-percent: 101}, expect: {refused: keep-percent}}
- {name: refuses a bad duration, call: validate, config: {grace: soon}, expect: {refused: soon}}
