"""Files to sentences: confidence, long videos and subtitles."""
