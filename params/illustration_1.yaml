seed: 1
cluster: null
replications: 200
supplement_replications: 40
persons: 2000
items: 25
growth_sd: 0.655
difficulty_sd: 1.0
lengths: [5, 10, 15, 25]
noises: [0.1, 0.2, 0.3, 0.35, 0.375, 0.4]
discriminations: [0.5, 0.75, 1.0, 1.5, 2.0]
