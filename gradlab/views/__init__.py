"""What the learner sees, as pure functions of a trace and a view state."""
