seed: 2
cluster: null
replications: 25
persons: 3000
correlations: [0.1, 0.5, 0.9]
