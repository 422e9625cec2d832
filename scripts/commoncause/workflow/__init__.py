"""Which files a study has, which are out of date, and the jobs and command that make them."""
