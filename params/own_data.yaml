# With no `responses` and `q_matrix`, the notebook analyses the bundled ECPE data.
seed: 0
folds: 5
most_persons: 20000
