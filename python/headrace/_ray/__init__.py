"""Running a pipeline on Ray's actors. Only `methods` can be imported without Ray."""
