"""What people see: the terminal UI, and the writers of each output format."""
