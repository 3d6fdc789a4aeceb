"""Clips, their table, footage and splits; inspecting, importing and generating a corpus."""
