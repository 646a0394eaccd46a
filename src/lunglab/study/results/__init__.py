"""What a study found: its tables, the verdicts on claims, and comparisons."""
