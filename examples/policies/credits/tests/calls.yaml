- name: asks again when a borrower will run out
  call: plan
  config: {allowance: 600}
  input:
    now: 1m
    partitions: &partitions
      default: {lendable: false}
      accel:
        exclusive: false
        capacity: {gpu: 8}
        loans: [{borrower: default, queue: default, tasks: 2, amounts: {gpu: 2}}]
  expect:
    grants: [{lender: accel, borrowers: [default]}]
    ask-again: 6m

- name: stops lending to a borrower that has run out
  call: plan
  config: {allowance: 600}
  input:
    now: 6m
    state: '{"at": 60000, "accounts": {"0": {"earned": 0, "rate": -2}}}'
    partitions: *partitions
  expect:
    grants: []
    refusals: [{lender: accel, reason: the borrower has no credits left}]

- name: starts over from a state that it cannot read
  call: plan
  input: {state: {hex: "00ff"}, partitions: *partitions}
  expect:
    grants: [{lender: accel}]

- {name: needs an allowance, call: validate, config: {allowance: 0}, expect: {refused: "`allowance`"}}
