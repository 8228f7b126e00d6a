seed: 14
cluster: null
replications: 50
four_skill_replications: 50
persons: 2000
few_persons: 200
items: 8
most_skills: 3
slopes: [0.8, 1.5, 2.5]
q_names: [Q1, Q2, Q3]
four_skill_levels: 4
