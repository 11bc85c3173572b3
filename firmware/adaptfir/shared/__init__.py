"""What the families have in common. Nothing here is public."""
