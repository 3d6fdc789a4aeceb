"""Pictures to 543 landmarks, with MediaPipe Holistic's networks and a tracker of our own.

Start reading at `tracker.py`. Importing this package loads LiteRT, OpenCV and the networks.
"""

from signloom.pose.holistic.tracker import Landmarks, Tracker, find_landmarks, find_shoulders

__all__ = ["Landmarks", "Tracker", "find_landmarks", "find_shoulders"]
