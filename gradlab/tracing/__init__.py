"""Recording a computation as a trace, and reading that trace as a sequence of steps."""
