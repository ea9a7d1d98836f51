"""Running a pipeline on Ray's actors. Only `methods` and `dispatcher` can be imported without Ray."""
