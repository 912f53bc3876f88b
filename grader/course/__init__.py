"""What staff do with an assignment: grade, validate, package, and run a cohort."""
