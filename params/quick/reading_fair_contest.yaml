replications: 2
persons: 1500
