folds: 2
replications: 2
