"""Train a sign-language translator on your own clips."""
