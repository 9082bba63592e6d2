"""`make bench-fleet`: what 1,000 policies cost, against 1,000 real HPAs on the same demand."""
