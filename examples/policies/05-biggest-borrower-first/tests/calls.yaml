- name: ranks a team by its loans from all lenders
  call: plan
  input:
    partitions:
      red: {lendable: false}
      blue: {lendable: false}
      lab:
        exclusive: false
        capacity: {gpu: 8}
        loans: [{borrower: red, amounts: {gpu: 3}}, {borrower: blue, amounts: {gpu: 2}}]
      pool: {lendable: false, capacity: {gpu: 8}, loans: [{borrower: blue, amounts: {gpu: 4}}]}
  expect:
    grants:
      - {borrowers: [blue], rank: -2, displaces: false}
      - {borrowers: [red], rank: -1, displaces: false}
      - {borrowers: [default, pool], displaces: false}
    refusals: [{lender: default, reason: it is exclusive}]
