"""One run: the loop, the methods and networks, and the scoring."""
