# Never recall room that its beneficiary cannot use. The host sees to that under every policy, so the
# rule only says who comes first.
policies:
  sharing:
    module: builtin:tenants
    config:
      loans:
        - {from: lab}
        - {from: lab, to: serving, rank: 1}
