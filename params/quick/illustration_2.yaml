replications: 2
sensitivity_replications: 2
mean_replications: 1
persons: 600
