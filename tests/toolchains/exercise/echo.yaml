# Each library must hand over every part of a view, and pass on every part of a plan.
- name: echoes a view
  call: plan
  input:
    now: 2027-03-26T19:05:07Z
    data: {price: 80}
    state: '{"calls":1}'
    state-from: 0.0.9
    partitions:
      ads: {}
      labé:
        capacity: {gpu: 16, memory: 64Gi}
        usage: {research: {gpu: 2}}
        loans: [{borrower: ads, queue: web, tasks: 3, amounts: {gpu: 4}, passes: [gang]}]
        grants: {cheap: {gpu: 5}}
        demand: [{queue: batch, tasks: 6, amounts: {gpu: 7}, since: 8s, passes: [gang]}]
        nodes: {ssd: {count: 9, capacity: {gpu: 10}, used: {gpu: 11}, lent: {gpu: 12}}}
  expect:
    refusals:
      - {lender: labé, borrower: ads, reason: "2027-03-26 fri 20 5 7 80 0.0.9"}
      - {reason: "2 2 0 5"}
      - {reason: "ads web 3 gang 4"}
      - {reason: "batch 6 gang 7 8 true"}
      - {reason: "9 10 11 12"}
      - {reason: '??/ "é" \'}
    grants:
      - name: cheap
        lender: labé
        borrowers: [ads]
        queues: [web]
        nodes: ssd
        jobs: gang
        when: price < 100
        whole-nodes: true
        limit: {gpu: 1.5, memory: 32Gi}
        wait: 1h30m500ms
        grace: 1m
        rank: -2
        displaces: false
        weights: {ads: 3}
        rebalance: 1h
      - {borrowers: [default, ads], limit: {}, wait: 0s, grace: 15s, weights: {ads: 0.5}}
    order: least-used
    ask-again: 2027-03-26T19:06:07Z
    state: '{"calls":2}'

- {name: leaves a wrong type to the schema, call: validate, config: {do: 1}, expect: {refused: "`do` is wrong"}}
- {name: refuses in its own words, call: validate, config: {do: refuse}, expect: {refused: not today}}
