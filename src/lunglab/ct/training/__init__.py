"""How our own CT models are trained and scored."""
