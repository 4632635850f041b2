- name: gives the most notice where the owner is idle
  call: plan
  input:
    partitions:
      accel: {exclusive: false, capacity: {gpu: 8}, usage: {default: {gpu: 1}}}
  expect:
    grants: [{lender: accel, borrowers: [default], grace: 4m}]
    refusals: [{lender: default, reason: it is exclusive}]

- name: goes by the resource of which the owner uses the most
  call: plan
  config: {idle-seconds: 100, busy-seconds: 20}
  input:
    partitions:
      half: {exclusive: false, capacity: {cpu: 64, gpu: 8}, usage: {default: {cpu: 1, gpu: 4}}}
      full: {exclusive: false, capacity: {cpu: 64, gpu: 8}, usage: {default: {cpu: 64}}}
  expect:
    grants: [{lender: half, grace: 60s}, {lender: full, grace: 20s}]

- name: refuses more notice for a busy owner
  call: validate
  config: {busy-seconds: 300}
  expect: {refused: is more than}

- {name: refuses text, call: validate, config: {idle-seconds: long}, expect: {refused: idle-seconds}}
