"""One chat client: structured replies, retries and a cache."""
