seed: 1
