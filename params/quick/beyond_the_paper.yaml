replications: 2
gibbs_replications: 2
gibbs_draws: 200
persons: 500
items: 12
blends: [0.0, 0.6, 1.0]
wrong_entries: [1, 10]
