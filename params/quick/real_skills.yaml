tests: [ecpe]
folds: 2
levels: 4
