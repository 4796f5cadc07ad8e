"""What people see: the terminal UI, and the runs of `listen` and `transcribe`."""
