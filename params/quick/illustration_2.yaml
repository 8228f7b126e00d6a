replications: 2
sensitivity_replications: 2
mean_replications: 2
persons: 600
