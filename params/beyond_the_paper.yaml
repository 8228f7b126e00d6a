seed: 4
cluster: null
replications: 30
gibbs_replications: 5
gibbs_draws: null
persons: 2000
items: 25
blends: [0.0, 0.2, 0.4, 0.6, 0.8, 0.9, 1.0]
wrong_entries: [1, 5, 10]
