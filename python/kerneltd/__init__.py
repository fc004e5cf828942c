"""Value functions from transitions by kernel least-squares TD."""
