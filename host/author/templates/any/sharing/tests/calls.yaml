# Single calls. A key that `expect` leaves out is not compared.
- name: lends what is spare, less the reserve
  call: plan
  input:
    partitions:
      accel: {exclusive: false, capacity: {gpu: 8}, usage: {default: {gpu: 2}}}
  expect:
    grants: [{lender: accel, borrowers: [default], limit: {cpu: 0, memory: 0, gpu: 4}, grace: 30s}]
    refusals: [{lender: default, reason: it is exclusive}]

- name: follows its config
  call: plan
  config: {keep-percent: 0, grace-seconds: 5}
  input:
    partitions:
      accel: {exclusive: false, capacity: {gpu: 8}}
  expect:
    grants: [{lender: accel, limit: {cpu: 0, memory: 0, gpu: 8}, grace: 5s}]

- name: lends nothing of the reserve
  call: plan
  input:
    partitions:
      default: {lendable: false}
      accel: {exclusive: false, capacity: {gpu: 8}, usage: {default: {gpu: 7}}}
  expect:
    grants: []
    refusals: [{lender: accel, reason: it has nothing to spare}]

- name: needs someone to lend to
  call: plan
  input:
    partitions:
      default: {exclusive: false, capacity: {cpu: 4}}
  expect:
    grants: []
    refusals: [{lender: default, reason: there is no other partition}]

- name: is exact with huge amounts
  call: plan
  input:
    partitions:
      big: {exclusive: false, capacity: {memory: 2305843009213693951}}
  expect:
    grants: [{limit: {cpu: 0, memory: 1729382256910270464, gpu: 0}}]

- {name: accepts an empty config, call: validate, expect: {refused: null}}
- {name: refuses an unknown key, call: validate, config: {keep: 1}, expect: {refused: "`keep`"}}

- name: refuses more than everything
  call: validate
  config: {keep-percent: 101}
  expect: {refused: "`keep-percent` must be a whole number from 0 to 100"}

- name: refuses a value of the wrong type
  call: validate
  config: {grace-seconds: true}
  expect: {refused: "`grace-seconds`"}
