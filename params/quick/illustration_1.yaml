replications: 4
supplement_replications: 2
lengths: [5, 25]
noises: [0.1, 0.375]
discriminations: [0.5, 2.0]
