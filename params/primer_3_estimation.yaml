seed: 1
em_steps: 300
small_sample: 100
sweeps: 1200
