# Lend only to jobs that end within two hours, or are tagged resumable, or are Ada's.
policies:
  sharing:
    module: builtin:tenants
    config:
      loans: [{from: lab, jobs: "time-limit <= 2h || tag.resumable || user == ada"}]
