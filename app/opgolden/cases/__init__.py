"""Cases: the model, drawing their inputs, generated suites, TTK and ATK files, and data directories."""
