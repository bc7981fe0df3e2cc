"""Code that several plugins use. It is no plugin itself: it registers nothing, and imports none."""
