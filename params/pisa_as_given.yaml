seed: 1
every: 1
final_verdict: true
