seed: 2023
cut: 0.0
students: 200000
growth_mean: 1.002
growth_sd: 0.655
