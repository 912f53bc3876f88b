"""Running a submission in other processes and getting plain data back."""
