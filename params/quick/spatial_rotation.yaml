slope_sds: [0.5, 2.0]
determinant_weights: [2.0]
