"""What a study is: its settings, presets and data sets."""
