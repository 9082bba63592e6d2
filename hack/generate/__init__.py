"""Write the files that derive from the pydantic models and the chart."""
