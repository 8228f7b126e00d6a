slope_sds: [2.0]
determinant_weights: [2.0]
