"""Finding the homework in whatever a student uploaded. Nothing here runs or imports it."""
