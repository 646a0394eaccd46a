"""The X-ray paper's method: seven segmenters, the selector, and the fusion of their maps."""
