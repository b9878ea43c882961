"""One test: submit its job, record what happens, judge the record."""
