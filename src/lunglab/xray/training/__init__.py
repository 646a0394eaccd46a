"""How our own X-ray models are trained and scored."""
