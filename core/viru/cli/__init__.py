"""The `viru` command, and the pieces that `kubectl viru` shares with it."""
