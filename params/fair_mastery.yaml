seed: 16
cluster: null
replications: 50
detection_replications: 20
persons: 2000
items: 20
shifts: [-1.0, -0.5, 0.0, 0.5, 1.0]
tests: [ecpe, pisa_reading, fraction_subtraction]
paradox_persons: 500
