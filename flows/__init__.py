"""Wiring: the command line, the order of the stages, Prefect, and what a run tells the operator."""
