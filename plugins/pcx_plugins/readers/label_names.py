"""What formats and public data sets call the classes of their points."""

# fmt: off
S3DIS = (
    "ceiling", "floor", "wall", "beam", "column", "window", "door", "table", "chair", "sofa",
    "bookcase", "board", "clutter",
)

LAS = {
    0: "never classified", 1: "unclassified", 2: "ground", 3: "low vegetation",
    4: "medium vegetation", 5: "high vegetation", 6: "building", 7: "low noise", 9: "water",
    10: "rail", 11: "road surface", 13: "wire guard", 14: "wire conductor",
    15: "transmission tower", 16: "wire connector", 17: "bridge deck", 18: "high noise",
}
"""The standard classes of the ASPRS."""

SEMANTIC_KITTI = {
    **dict.fromkeys((0, 1, 52, 99)),
    **dict.fromkeys((10, 252), "car"), 11: "bicycle", 15: "motorcycle",
    **dict.fromkeys((18, 258), "truck"),
    **dict.fromkeys((13, 16, 20, 256, 257, 259), "other-vehicle"),
    **dict.fromkeys((30, 254), "person"), **dict.fromkeys((31, 253), "bicyclist"),
    **dict.fromkeys((32, 255), "motorcyclist"), **dict.fromkeys((40, 60), "road"),
    44: "parking", 48: "sidewalk", 49: "other-ground", 50: "building", 51: "fence",
    70: "vegetation", 71: "trunk", 72: "terrain", 80: "pole", 81: "traffic-sign",
}
"""As its benchmark groups them into 19 classes, and ignores the rest."""

SCANNET = dict.fromkeys(range(41)) | {
    1: "wall", 2: "floor", 3: "cabinet", 4: "bed", 5: "chair", 6: "sofa", 7: "table", 8: "door",
    9: "window", 10: "bookshelf", 11: "picture", 12: "counter", 14: "desk", 16: "curtain",
    24: "refrigerator", 28: "shower curtain", 33: "toilet", 34: "sink", 36: "bathtub",
    39: "otherfurniture",
}
"""Of the 40 NYU classes that its files hold, its benchmark scores these 20."""
# fmt: on
