replications: 3
folds: 2
