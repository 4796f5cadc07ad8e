"""Written text: the second reader, held against the checked words."""
