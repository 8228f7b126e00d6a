seed: 1
dataset: ecpe
folds: 5
