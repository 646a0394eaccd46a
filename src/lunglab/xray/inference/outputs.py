"""The layout of the compact network's two outputs, shared by training and inference.

The networks of release 0.1 have no heart map, and their attributes end with `OWN_IOU`.
"""

# Maps of logits, at half the input's size.
EXTENTS = ("visible", "whole")
STRUCTURES = (*EXTENTS, "heart")
HEART = 2
SIDE = -1  # positive where a lung is the one on the right of the upright picture
MAPS = 4

# A vector of logits about the picture as a whole.
KINDS = ("frontal", "lateral", "ct", "other")
KIND = slice(0, 4)
TURNS = slice(4, 8)  # quarter turns, anticlockwise, away from upright
INVERTED = 8
MIRRORED = 9
OWN_IOU = slice(10, 12)  # the network's guess at its own IoU, per extent
CUT_OFF = 12  # the lungs run out of the picture
MONTAGE = 13  # several films in one picture
ATTRIBUTES = 14
