replications: 2
detection_replications: 2
persons: 400
shifts: [-1.0, 0.0, 1.0]
tests: [ecpe]
paradox_persons: 50
