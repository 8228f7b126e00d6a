seed: 2018
draws: null
confidence: 0.9
slope_sds: [0.25, 0.5, 1.0, 2.0, 4.0]
determinant_weights: [0.1, 2.0]
