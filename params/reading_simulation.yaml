seed: 1
cluster: null
replications: 25
persons: 3000
correlations: [0.1, 0.3, 0.5, 0.7, 0.9]
items_file: null
q_file: null
experiment_replications: 2
other_tests: [[1.0, 1.0], [2.0, 1.0], [0.0, 2.0]]
