replications: 2
persons: 600
