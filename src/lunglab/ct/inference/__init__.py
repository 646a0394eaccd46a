"""The packaged CT models at run time. Nothing here imports torch or pandas."""
