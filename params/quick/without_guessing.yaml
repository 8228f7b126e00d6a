replications: 2
four_skill_replications: 2
persons: 400
few_persons: 100
most_skills: 2
slopes: [0.8, 2.5]
q_names: [Q1]
four_skill_levels: 3
