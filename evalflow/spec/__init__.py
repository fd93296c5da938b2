"""What a config may say, and the text of a config as a tree with places and secrets."""
