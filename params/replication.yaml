seed: 0
tolerance: 0.05
sccr_tolerance: 0.02
reading_run: reading_simulation
