replications: 2
persons: 600
other_matrices: 2
experiment_replications: 1
determinant_weight: 2.0
