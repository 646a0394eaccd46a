"""How a study runs: its steps, their keys, and the folders that they fill."""
