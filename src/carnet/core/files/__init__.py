"""Files that records cite or own."""
