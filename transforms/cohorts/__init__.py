"""From sweeps to a decision for each cohort."""
