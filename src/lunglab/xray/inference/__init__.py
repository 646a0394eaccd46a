"""The packaged X-ray models at run time. Nothing here imports torch or pandas."""
