"""The launcher, the guard and the hooks. They run on every launch and commit, so they import nothing heavy."""
