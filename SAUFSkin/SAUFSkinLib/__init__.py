"""The SAUFSkin module's panel and logic."""
