# Lend at night and at weekends in Berlin, but not in the week before a deadline.
policies:
  sharing:
    module: builtin:tenants
    config:
      loans:
        - {from: lab, zone: Europe/Berlin, hours: "20:00-06:00", except: &deadline [2027-04-05..2027-04-11]}
        - {from: lab, zone: Europe/Berlin, days: [sat, sun], except: *deadline}
