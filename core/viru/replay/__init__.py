"""Run the decision core over recorded demand, and score the result."""
