"""Which transcript is whose: lanes, bindings and findings."""
