seed: 1
students: 3000
replications: 10
folds: 5
