seed: 1
dataset: pisa
folds: 5
