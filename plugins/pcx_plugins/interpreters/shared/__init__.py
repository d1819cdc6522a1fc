"""What several interpreters use. None of these is an interpreter itself."""
