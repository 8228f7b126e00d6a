replications: 2
sensitivity_replications: 2
persons: 600
