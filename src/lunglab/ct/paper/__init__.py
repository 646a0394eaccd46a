"""The CT paper's methods: VGG16 with XGBoost, and fuzzy clustering with a level set."""
