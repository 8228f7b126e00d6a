seed: 15
cluster: null
tests: [ecpe, pisa_reading, fraction_subtraction, spatial_rotation]
folds: 5
levels: null
