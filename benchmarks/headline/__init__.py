"""The headline workloads. Each is a rule file and a seeded file of JSON Lines, with ISO times."""
