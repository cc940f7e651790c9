"""What carries out the effects that need a disk or a process. None of it needs Textual."""
