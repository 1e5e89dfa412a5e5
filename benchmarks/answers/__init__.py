"""From data to a checked answer, under default settings, for each class of problem beside its fastest peer.

Each module here is one class. It has `PEER`, the peer's name, and `CASES`, a list of `comparing.Case`.
"""
