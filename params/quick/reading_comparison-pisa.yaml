folds: 2
