"""Google's cluster traces: from files of task events to demand."""
