every: 4
final_verdict: false
