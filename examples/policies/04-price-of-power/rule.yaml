# Lend by the price of power: everything while it is cheap, half while it is fair, and else nothing.
policies:
  sharing:
    module: builtin:tenants
    config:
      loans:
        - {from: lab, when: "price < 100"}
        - {from: lab, when: "price >= 100 && price < 150", max: 50%}
