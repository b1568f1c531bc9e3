"""Finds what moves in archives of fixed-camera video whose backgrounds move too."""
