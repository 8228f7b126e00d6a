replications: 2
persons: 1500
experiment_replications: 1
other_tests: [[2.0, 1.0]]
