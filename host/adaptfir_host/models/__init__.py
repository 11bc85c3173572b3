"""One model for each family of filters. Nothing outside this folder knows a filter by name."""
