- name: weighs each partition by what it offers
  call: plan
  input:
    partitions:
      large: {exclusive: false, capacity: {gpu: 12}}
      small: {exclusive: false, capacity: {gpu: 4}}
  expect:
    grants:
      - {lender: large, borrowers: [default, small], grace: 30s, weights: {large: 4, small: 2}}
      - {lender: small, borrowers: [default, large], rebalance: 1h}
    refusals: [{lender: default, reason: it is exclusive}]

- name: counts the resource in its config, and nothing of an exclusive partition
  call: plan
  config: {resource: cpu, bonus: 1}
  input:
    partitions:
      closed: {capacity: {cpu: 640}}
      open: {exclusive: false, capacity: {cpu: 64}}
  expect:
    grants: [{lender: open, weights: {open: 2}}]

- {name: refuses a negative bonus, call: validate, config: {bonus: -1}, expect: {refused: bonus}}
