"""The experiments of the published papers, run again."""
