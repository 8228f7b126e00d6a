seed: 1
students: 2000
