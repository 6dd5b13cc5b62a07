"""What annotators are asked."""
