"""The layout of the compact network's two outputs, shared by training and inference."""

# Maps of logits, at half the input's size.
EXTENTS = ("visible", "whole")
SIDE = 2  # positive where a lung is the one on the right of the upright picture

# A vector of logits about the picture as a whole.
KINDS = ("frontal", "lateral", "ct", "other")
KIND = slice(0, 4)
TURNS = slice(4, 8)  # quarter turns, anticlockwise, away from upright
INVERTED = 8
MIRRORED = 9
OWN_IOU = slice(10, 12)  # the network's guess at its own IoU, per extent
ATTRIBUTES = 12
