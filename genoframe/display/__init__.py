"""How a result shows itself: its sections, gathered from the registry, and those as a page."""
